import { expect, it } from 'vitest';
import {
  describeRelease,
  describeStores,
  openPeer,
  startHub,
  startPeer,
  startReleasedHub,
  startReleasedSidecar,
  startSidecar,
  until,
} from '../support/index.js';

describeRelease('an upgrade', () => {
  it('keeps a task from a released sidecar that would hand over its own files, until a new one comes', async () => {
    const hub = await startHub();
    const settings = { allow_commands: false, runners: { review: { command: 'true' } } };
    const old = await startReleasedSidecar(hub, settings);
    const { id } = await hub.client.submit({ runner: 'review', artifacts: ['*'] });
    expect((await hub.client.task(id)).waiting.message).toContain(`${old.name}: upgrade it`);
    expect(await hub.run({ runner: 'review' })).toMatchObject({ status: 'completed', agent: old.name });

    const fresh = await startSidecar(hub, settings);
    expect(await hub.untilStatus(id, 'failed')).toMatchObject({ agent: fresh.name, assignment_generation: 1 });
    expect(await hub.client.artifacts(id).all()).toEqual([]);
  });

  describeStores('of a hub', (store) => {
    it('holds tasks that were stored before it to the same guard as new ones', async () => {
      const settings = await store.settings();
      const released = await startReleasedHub(settings);
      const submit = async (fields) => (await released.client.submit({ runner: 'review', ...fields })).id;
      const [ready, cancelled] = [await submit({ artifacts: ['*'] }), await submit({ artifacts: ['*'] })];
      const harmless = await submit({ artifacts: ['*'], workspace: { ref: 'a', repo: 'https://example.com/a.git' } });
      await released.client.cancel(cancelled);
      await released.stop();

      const hub = await startHub({ ...settings, data_dir: released.dataDir });
      expect(await hub.untilLog('upgrading the store')).toMatchObject({ from: 1, to: 2 });
      await hub.client.retry(cancelled);
      const hello = { allow_commands: false, runners: [{ name: 'review' }], slots: 3 };
      const old = await startPeer(hub, hello);
      expect((await old.accept()).task_id).toBe(harmless);
      const fresh = await startPeer(hub, { ...hello, capabilities: ['artifact_guard'] });
      expect([(await fresh.accept()).task_id, (await fresh.accept()).task_id]).toEqual([ready, cancelled]);
    });

    it('keeps the start of an attempt that is running, and of one that is still to come', async () => {
      const settings = await store.settings();
      const released = await startReleasedHub(settings);
      const peer = await startPeer(released, { name: 'holder' });
      const interrupt = async (retry_backoff, session_id) => {
        const { id } = await released.client.submit({ command: 'true', retry_backoff });
        const failure = { code: 'timeout', message: '' };
        await peer.finish(await peer.accept(), { outcome: 'failed', failure, result: { session_id } });
        return id;
      };
      const waiting = await interrupt('1h', 'first');
      const running = await interrupt('0s', 'second');
      await peer.accept();
      await until(async () => (await released.client.task(running)).status === 'running');
      await released.stop();

      const hub = await startHub({ ...settings, data_dir: released.dataDir });
      const previous = async (id) => (await (await hub.fetch(`/api/attempts/${id}/2/context`)).json()).previous;
      expect(await previous(running)).toMatchObject({ kind: 'interrupted', session_id: 'second' });
      await hub.client.cancel(waiting);
      await hub.client.retry(waiting);
      const other = await openPeer(hub);
      await other.join();
      expect(await other.accept()).toMatchObject({ task_id: waiting, has_context: true });
      expect(await previous(waiting)).toMatchObject({ kind: 'interrupted', session_id: 'first' });
    });
  });
});

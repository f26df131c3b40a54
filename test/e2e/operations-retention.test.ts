import { expect, it } from 'vitest';
import { manifestOf } from '../store/manifest.js';
import { describeStores, startHub, startPeer, type TestHub, until } from '../support/index.js';
import { queryStore, upload } from './api-requests.js';

const HISTORY = `tasks task_ids specs labels dependencies idempotency_keys batches batch_receipts attempts events logs
  log_chunks artifacts artifact_chunks checkpoints runtime_events friction_events waste`.split(/\s+/);

async function tablesWithRows(hub: TestHub) {
  const query = HISTORY.map((name) => `SELECT '${name}' AS name WHERE EXISTS (SELECT 1 FROM ${name})`).join(' UNION ');
  return (await queryStore(hub, query)).map(({ name }) => name);
}

describeStores('retention', (store) => {
  it('keeps dead letters, spend and what is still needed, and in the end leaves nothing behind', async () => {
    const hub = await startHub({ ...(await store.settings()), expensive_failure_window: '100ms' });
    const { client } = hub;
    let peer = await startPeer(hub, { slots: 2 });
    async function run(task, report = {}) {
      const { id } = await client.submit({ command: 'true', max_retries: 0, ...task });
      const attempt = await peer.accept();
      peer.send({ ...attempt, type: 'task_log', seq: 1, stream: 'stdout', text: 'words' });
      await upload(hub, attempt, 'file', 'bytes');
      const checkpoint = `/api/attempts/${id}/${attempt.generation}/checkpoint`;
      await hub.fetch(`${checkpoint}/session`, { method: 'PUT', body: 'talk' });
      await hub.fetch(checkpoint, { method: 'PUT', body: JSON.stringify(manifestOf(1, { session: 'talk' })) });
      await peer.finish(attempt, report);
      return id;
    }
    const execution = { kind: 'runner', tool: 'x', summary: 'x', outcome: 'failed', runtime_ms: 1, exit_code: 1 };
    const dead = await run(
      {},
      { outcome: 'failed', failure: { code: 'exit_code', message: '' }, executions: [{ ...execution, output_len: 0 }] },
    );
    const [needed, followed] = [await run({}), await run({})];
    const dependent = await client.submit({ runner: 'absent', depends_on: [needed] });
    const follower = await client.submit({ follow_up_of: followed, delay: '1d' });
    const held = await client.submit({ command: 'true' });
    const heldAttempt = await peer.accept();
    await client.cancel(held.id);
    const keyed = { labels: { team: 'a' }, idempotency_key: 'key' };
    const plain = await run(keyed, { usage: { cost_usd: 3 } });
    const batch = await client.submitBatch({ idempotency_key: 'key', tasks: Array(250).fill({ runner: 'absent' }) });
    await client.cancelBatch(batch.id);
    await client.reportFriction({ stage: 'review', block_type: 'wait' });
    expect((await tablesWithRows(hub)).sort()).toEqual(HISTORY.toSorted());

    await hub.restart({ retention: '200ms' });
    await until(async () => (await client.batches().all()).length === 0);
    const kept = [held.id, follower.id, dependent.id, followed, needed, dead];
    expect((await client.tasks().all()).map(({ id }) => id)).toEqual(kept);
    expect((await client.dashboard()).counts).toMatchObject({ completed: 2, cancelled: 1, dead_letter: 1, queued: 2 });
    expect(await client.budget()).toMatchObject({ consumed_usd: 3 });
    expect(await client.logText(dead)).toBe('words');
    await until(async () => (await client.frictionEvents().all()).length === 1);
    expect(await client.runtimeEvents({ task_id: dead }).all()).toHaveLength(1);

    const { hello } = peer;
    peer = await startPeer(hub, hello);
    await peer.finish(heldAttempt, { outcome: 'cancelled' });
    expect(await run(keyed)).not.toBe(plain);
    await client.retry(dead);
    await peer.finish(await peer.accept());
    await Promise.all([client.cancel(dependent.id), client.cancel(follower.id)]);
    await until(async () => (await tablesWithRows(hub)).length === 0);
    expect(Object.values((await client.dashboard()).counts).filter(Boolean)).toEqual([]);
  });
});

/** @module-tag slow */
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { beforeAll, expect, it } from 'vitest';
import {
  describeStores,
  isGone,
  openPeer,
  startHub,
  startPeer,
  startProxy,
  startSidecar,
  type TestHub,
  type TestSidecar,
  tempDir,
  until,
  untilGone,
} from '../support/index.js';
import { eventsOf, linesOf, on, QUICK, startWork, untilAgent, untilEvent } from './recovery-rig.js';

describeStores("the hub's timers", (store) => {
  let hub: TestHub;
  /** It shares a tag with the agent that each test makes, and is drained until that one has the task. */
  let spare: TestSidecar;
  beforeAll(async () => {
    hub = await startHub({ ...QUICK, wake_timeout: '2s', ...(await store.settings()) });
    spare = await startSidecar(hub, { tags: ['silent', 'offline', 'frozen', 'race'], slots: 8 });
  });

  it('give the task of a sidecar that never confirms it to another, at no cost', async () => {
    await hub.client.drainAgent(spare.name);
    const silent = await startPeer(hub, { tags: ['silent'] });
    const { id } = await hub.client.submit({ command: 'echo moved', requires: ['silent'] });
    const assignment = await silent.next('task_assign');
    await hub.client.resumeAgent(spare.name);

    const task = await hub.client.wait(id);
    expect(task).toMatchObject({ status: 'completed', agent: spare.name, assignment_generation: 2, retry_count: 0 });
    expect(await eventsOf(hub, id, 'requeued')).toMatchObject([{ reason: 'wake_timeout' }]);
    expect(await silent.next('task_cancel')).toMatchObject({ task_id: id, generation: 1 });
    expect(await silent.finish(assignment, { result: { output: 'late' } })).toMatchObject({ accepted: false });
    expect(await hub.client.task(id)).toEqual(task);
  });

  it('end a task that always overruns as a dead letter, which a replay gives new retries', async () => {
    await hub.client.resumeAgent(spare.name);
    const cwd = tempDir();
    const command = 'echo $$ >> pids; [ $MUSTER_GENERATION -gt 5 ] || exec sleep 300';
    const dead = await hub.run({ command, cwd, timeout: '300ms', retry_backoff: '1ms', ...on(spare) });
    expect(dead).toMatchObject({ status: 'dead_letter', assignment_generation: 4, retry_count: 3 });
    const attempts = await hub.client.attempts(dead.id).all();
    expect(attempts.map((attempt) => attempt.failure?.code)).toEqual(Array(4).fill('timeout'));
    const pids = linesOf(join(cwd, 'pids')).map(Number);
    expect(pids).not.toEqual([]);
    expect(pids.filter((pid) => !isGone(pid))).toEqual([]);

    expect(await hub.client.retry(dead.id)).toMatchObject({ retry_count: 0 });
    const replayed = await hub.client.wait(dead.id);
    expect(replayed).toMatchObject({ status: 'completed', retry_count: replayed.assignment_generation - 5 });
    expect((await eventsOf(hub, dead.id, 'requeued'))[3]).toMatchObject({ retry_budget_reset: true });
  });

  it('requeue the task of an agent that stays offline, whose late result changes nothing', async () => {
    await hub.client.drainAgent(spare.name);
    const proxy = await startProxy(hub);
    const away = await startSidecar(hub, { hub: proxy.url, tags: ['offline'] });
    const work = await startWork(hub, { requires: ['offline'], stuck_after: '300ms' });
    await hub.client.resumeAgent(spare.name);
    proxy.cut();
    await work.finish(1);
    await work.finish(2);
    const task = await hub.client.wait(work.id);
    expect(task).toMatchObject({ agent: spare.name, retry_count: 1, result: { output: 'run 2\n' } });

    proxy.restore();
    expect(await untilEvent(hub, work.id, 'stale_result_discarded')).toMatchObject({ generation: 1, agent: away.name });
    expect(await hub.client.task(work.id)).toEqual(task);
    expect(await hub.client.attempts(work.id).all()).toMatchObject([
      { outcome: 'failed', failure: { code: 'agent_lost' }, stale: true },
      { outcome: 'completed', stale: false },
    ]);
  });

  it('move the task of a frozen sidecar, which stops its own copy when it wakes', async () => {
    await hub.client.drainAgent(spare.name);
    const frozen = await startSidecar(hub, { tags: ['frozen'] });
    const work = await startWork(hub, { requires: ['frozen'], stuck_after: '100ms' });
    await hub.client.resumeAgent(spare.name);
    frozen.signal('SIGSTOP');
    const moved = await work.started(2);
    expect(isGone(work.pid)).toBe(false);

    frozen.signal('SIGCONT');
    await untilGone(work.pid);
    await untilEvent(hub, work.id, 'stale_result_discarded');
    expect(isGone(moved)).toBe(false);
    work.release();
    expect(await hub.client.wait(work.id)).toMatchObject({ agent: spare.name, result: { output: 'run 2\n' } });
    expect(await hub.run({ command: 'true', ...on(frozen) })).toMatchObject({ status: 'completed' });
  });

  it('let one result count when results land as the sweep fires', async () => {
    const stuckMs = 400;
    await hub.client.drainAgent(spare.name);
    const peers = await Promise.all(Array.from({ length: 24 }, () => startPeer(hub, { tags: ['race'] })));
    const task = { command: 'printf second', requires: ['race'], stuck_after: `${stuckMs}ms`, retry_backoff: '1ms' };
    await Promise.all(peers.map(() => hub.client.submit(task)));
    const ids = await Promise.all(peers.map(async (peer) => (await peer.accept()).task_id));
    await Promise.all(ids.map((id) => hub.untilStatus(id, 'running')));
    await Promise.all(peers.map((peer) => hub.client.drainAgent(peer.name)));
    await hub.client.resumeAgent(spare.name);

    const race = async (index: number) => {
      const [peer, id] = [peers[index], ids[index]];
      await peer.close();
      await untilAgent(hub, peer, 'offline');
      const sweptAt = Date.parse((await hub.client.agent(peer.name)).offline_since as string) + stuckMs;
      const again = await openPeer(hub);
      await delay(Math.max(0, sweptAt - Date.now() + (index - 16) * 5));
      const result = { outcome: 'completed', result: { output: 'first' } } as const;
      const [{ action }] = await again.join(peer.hello, [{ task_id: id, generation: 1, state: 'finished', result }]);
      return { action, ended: await hub.client.wait(id) };
    };
    const outcomes = await Promise.all(ids.map((_, index) => race(index)));

    await until(async () => (await hub.client.agents().all()).every((agent) => agent.running === 0));
    for (const { action, ended } of outcomes) {
      const [output, retry_count] = action === 'accepted' ? ['first', 0] : ['second', 1];
      expect(ended).toMatchObject({ status: 'completed', retry_count, result: { output } });
      expect(await hub.client.task(ended.id)).toEqual(ended);
      expect(await eventsOf(hub, ended.id, 'completed')).toHaveLength(1);
    }
  });
});

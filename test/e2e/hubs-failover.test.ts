import { expect, it } from 'vitest';
import { createDatabase, describePostgres, startHub, startSidecar, untilGone } from '../support/index.js';
import { eventsOf, FIRST_RUN, on, QUICK, startWork, untilEvent } from './recovery-rig.js';

async function startTwoHubs(settings = {}) {
  const database_url = await createDatabase();
  return Promise.all([1, 2].map(() => startHub({ database_url, ...settings })));
}

describePostgres('one of two hubs', () => {
  it('is killed in mid-task: nothing reruns, and its sidecars work through the other', async () => {
    // A move that waited for missed heartbeats, or for the dead hub's lease, would outlast the test.
    const [doomed, survivor] = await startTwoHubs({ heartbeat_interval: '1h' });
    const sidecars = await Promise.all([1, 2].map(() => startSidecar(doomed, { hub: [doomed.url, survivor.url] })));
    const works = await Promise.all(sidecars.map((sidecar) => startWork(doomed, on(sidecar))));
    for (const sidecar of sidecars)
      expect(await sidecar.untilLog('connected')).toMatchObject({ hub: `${doomed.url}/` });

    await doomed.kill();
    const fresh = await Promise.all(sidecars.map((each) => survivor.run({ command: 'true', ...on(each) })));
    expect(fresh).toMatchObject([{ status: 'completed' }, { status: 'completed' }]);
    for (const work of works) {
      work.release();
      expect(await survivor.client.wait(work.id)).toMatchObject(FIRST_RUN);
      expect(await survivor.client.logText(work.id)).toBe('run 1\n');
      expect(work.executions()).toEqual([1]);
    }
  });

  it('dies with one agent, whose task is swept, while another moves over and goes on', { tags: ['slow'] }, async () => {
    const [doomed, survivor] = await startTwoHubs(QUICK);
    const [dying, moving] = await Promise.all([
      startSidecar(doomed, { tags: ['pool'] }),
      startSidecar(doomed, { hub: [doomed.url, survivor.url], tags: ['pool'] }),
    ]);
    await doomed.client.drainAgent(moving.name);
    const swept = await startWork(doomed, { requires: ['pool'], stuck_after: '200ms' });
    await doomed.client.resumeAgent(moving.name);
    const kept = await startWork(doomed, on(moving));

    dying.signal('SIGSTOP');
    await doomed.kill();
    await dying.kill();
    expect(await untilEvent(survivor, swept.id, 'requeued')).toMatchObject({ reason: 'agent_lost' });
    await untilGone(swept.pid);
    for (const work of [swept, kept]) work.release();
    expect(await survivor.client.wait(swept.id)).toMatchObject({
      status: 'completed',
      agent: moving.name,
      retry_count: 1,
    });
    expect(await survivor.client.wait(kept.id)).toMatchObject(FIRST_RUN);
    expect(kept.executions()).toEqual([1]);
  });

  it('freezes and wakes: what it then makes of its old socket changes nothing', { tags: ['slow'] }, async () => {
    const [frozen, other] = await startTwoHubs(QUICK);
    const sidecar = await startSidecar(frozen, { hub: [frozen.url, other.url] });
    const work = await startWork(frozen);
    frozen.signal('SIGSTOP');
    await sidecar.untilLog((line) => line.msg === 'connected to the hub' && line.hub === `${other.url}/`);
    frozen.signal('SIGCONT');

    expect(await frozen.run({ command: 'true' })).toMatchObject({ status: 'completed' });
    work.release();
    expect(await frozen.client.wait(work.id)).toMatchObject(FIRST_RUN);
    expect(await eventsOf(frozen, work.id, 'requeued')).toEqual([]);
  });
});

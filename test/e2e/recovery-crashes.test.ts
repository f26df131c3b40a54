import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { beforeAll, expect, it, vi } from 'vitest';
import { describeStores, startHub, startSidecar, type TestHub, tempDir } from '../support/index.js';
import { eventsOf, FIRST_RUN, heldWork, linesOf, on, QUICK, startWork, untilJournaled } from './recovery-rig.js';

// Each test starts several processes in turn, which a busy machine makes slow.
vi.setConfig({ testTimeout: 180_000 });

const TIMER_MS = 3_000;

describeStores('a crash', (store) => {
  let hub: TestHub;
  beforeAll(async () => {
    hub = await startHub({ ...QUICK, ...(await store.settings()) });
  });

  it('of the hub under load loses no acknowledged task and reruns none', async () => {
    const sidecar = await startSidecar(hub, { slots: 8 });
    const cwd = tempDir();
    const task = { command: 'echo $MUSTER_TASK_ID >> runs; sleep 0.05; printf $MUSTER_TASK_ID', cwd, ...on(sidecar) };
    const acknowledged: string[] = [];
    const submitUntilRefused = async () => {
      for (let sent = 0; sent < 500; sent++) {
        const receipt = await hub.client.submit(task).catch(() => undefined);
        if (!receipt) return;
        acknowledged.push(receipt.id);
        if (acknowledged.length % 60 === 0) hub.signal('SIGKILL');
        await delay(10);
      }
    };
    for (let round = 0; round < 2; round++) {
      await Promise.all(Array.from({ length: 4 }, submitUntilRefused));
      await hub.restart();
    }

    expect(acknowledged.length).toBeGreaterThanOrEqual(120);
    for (const id of acknowledged) {
      expect(await hub.client.wait(id)).toMatchObject({ status: 'completed', retry_count: 0, result: { output: id } });
    }
    const runs = linesOf(join(cwd, 'runs'));
    expect(runs).toEqual([...new Set(runs)]);
  });

  it('of the sidecar, while the hub is down, keeps a result that it had yet to deliver', async () => {
    const sidecar = await startSidecar(hub);
    const work = await startWork(hub, on(sidecar));
    await hub.kill();
    await work.finish();
    await untilJournaled(sidecar, work.id);
    await sidecar.kill();
    sidecar.launch();
    await hub.start();
    expect(await hub.client.wait(work.id)).toMatchObject(FIRST_RUN);
    expect(work.executions()).toEqual([1]);
  });

  it('that a task causes each time makes it a dead letter, and its neighbours still finish', async () => {
    const sidecar = await startSidecar(hub);
    const common = { cwd: tempDir(), retry_backoff: '1ms', ...on(sidecar) };
    const namePid = () => writeFileSync(join(common.cwd, 'sidecar'), String(sidecar.pid));
    namePid();
    const { id, task_ids } = await hub.client.submitBatch({
      defaults: common,
      tasks: [{ command: 'kill -9 $(cat sidecar); sleep 300' }, ...Array(4).fill({ command: 'sleep 0.2' })],
    });
    for (let crashes = 0; crashes < 4; crashes++) {
      expect(await sidecar.exited).toMatchObject({ signal: 'SIGKILL' });
      sidecar.launch();
      namePid();
    }
    expect((await hub.client.waitBatch(id)).counts).toMatchObject({ dead_letter: 1, completed: 4 });
    expect(await hub.client.task(task_ids[0])).toMatchObject({ retry_count: 3, failure: { code: 'agent_lost' } });
  });

  it('of the hub that outlasts stuck_after and wake_timeout costs no work, confirmed or not', {
    tags: ['slow'],
  }, async () => {
    const sidecar = await startSidecar(hub);
    const confirmed = await startWork(hub, { stuck_after: `${TIMER_MS}ms`, ...on(sidecar) });
    const unconfirmed = heldWork(on(sidecar));
    sidecar.signal('SIGSTOP');
    const { id } = await hub.client.submit(unconfirmed.task);
    await hub.untilStatus(id, 'assigned');
    await hub.kill();
    const outage = delay(TIMER_MS);
    sidecar.signal('SIGCONT');
    await unconfirmed.started();
    // Its backoff, unlike the hub's timers, cannot be scaled down. Frozen, it dials as soon as it wakes.
    sidecar.signal('SIGSTOP');
    await outage;
    await hub.start({ wake_timeout: `${TIMER_MS}ms` });
    sidecar.signal('SIGCONT');

    for (const work of [confirmed, { ...unconfirmed, id }]) {
      work.release();
      expect(await hub.client.wait(work.id)).toMatchObject(FIRST_RUN);
      expect(await eventsOf(hub, work.id, 'requeued')).toEqual([]);
      expect(work.executions()).toEqual([1]);
    }
  });
});

import { existsSync, readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { beforeAll, expect, it } from 'vitest';
import { LIMITS } from '../../shared/src/limits.js';
import { describeStores, startHub, startPeer, startSidecar, type TestHub, type TestSidecar } from '../support/index.js';

const SIZE = LIMITS.batchTasks;
/** Of the default settings. */
const HEARTBEAT_MS = 5_000;
const SLOW_MS = 180_000;

/** The processor time of a process's main thread. Only Linux tells it. */
function runningMs(pid: number) {
  const file = `/proc/${pid}/schedstat`;
  return existsSync(file) ? Number.parseInt(readFileSync(file, 'utf8'), 10) / 1e6 : undefined;
}

describeStores('the largest batch', (store) => {
  let hub: TestHub;
  let sidecar: TestSidecar;
  beforeAll(async () => {
    hub = await startHub(await store.settings());
    sidecar = await startSidecar(hub);
  });

  /** Asks for `/health` all through `work`. No answer may wait for a heartbeat's worth of work, and no link may drop. */
  async function whileResponsive<T>(work: () => Promise<T>) {
    const outcome = work();
    const ended = outcome.then(() => true);
    do {
      const askedAt = runningMs(hub.pid);
      await hub.client.health();
      if (askedAt !== undefined) expect(runningMs(hub.pid) - askedAt).toBeLessThan(HEARTBEAT_MS);
    } while (!(await Promise.race([ended, delay(50, false)])));
    expect(sidecar.logs.filter((line) => line.msg.includes('no link'))).toEqual([]);
    return outcome;
  }

  it('runs to its end while the hub stays responsive', { timeout: SLOW_MS, tags: ['slow'] }, async () => {
    // It completes each task at once, since 10,000 processes would take minutes.
    const peer = await startPeer(hub, { slots: 256, runners: [{ name: 'instant' }], allow_commands: false });
    peer.socket.on('message', () => {
      const assignments = peer.all('task_assign');
      peer.received.length = 0;
      const results = assignments.map(({ task_id, generation }) => ({ task_id, generation, outcome: 'completed' }));
      if (results.length > 0) peer.send(results.map((result) => ({ type: 'task_result', ...result })));
    });
    const batch = await whileResponsive(async () => {
      const { id } = await hub.client.submitBatch({ tasks: Array(SIZE).fill({ runner: 'instant' }) });
      return hub.client.waitBatch(id);
    });
    expect(batch).toMatchObject({ counts: { completed: SIZE }, retries: 0 });
  });

  it('as one chain is cancelled to its last link when the first fails', {
    timeout: SLOW_MS,
    tags: ['slow'],
  }, async () => {
    const tasks = Array.from({ length: SIZE }, (_, n) => ({ name: `t${n}`, depends_on: n > 0 ? [`t${n - 1}`] : [] }));
    const { id, task_ids } = await whileResponsive(async () => {
      const receipt = await hub.client.submitBatch({ defaults: { command: 'false', retry_exit_codes: [] }, tasks });
      await hub.client.waitBatch(receipt.id);
      return receipt;
    });
    expect((await hub.client.batch(id)).counts).toMatchObject({ failed: 1, cancelled: SIZE - 1 });
    expect((await hub.client.task(task_ids[SIZE - 1])).failure).toMatchObject({ code: 'dependency_failed' });
  });
});

import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import type { Batch } from '../../shared/client/index.js';
import {
  describeStores,
  isGone,
  startHub,
  startSidecar,
  type TestHub,
  type TestSidecar,
  tempDir,
  untilGone,
} from '../support/index.js';
import { heldWork, linesOf, startWork } from './recovery-rig.js';

const NAME_DEPENDENCIES = `
  const { name, dependencies = [] } = JSON.parse(fs.readFileSync(process.env.MUSTER_TASK_FILE, 'utf8'));
  process.stdout.write(name + '(' + dependencies.map((each) => each.result.output) + ')');`;

describeStores('a fleet of three sidecars', (store) => {
  /** Two hubs where the store allows it. */
  let [hub, other]: TestHub[] = [];
  let sidecars: TestSidecar[];
  beforeAll(async () => {
    const settings = await store.settings();
    [hub, other = hub] = await Promise.all((store.name === 'postgres' ? [1, 2] : [1]).map(() => startHub(settings)));
    sidecars = await Promise.all([hub, other, other].map((each) => startSidecar(each)));
  });

  it('runs a diamond in order, and passes the results on', async () => {
    const { id, task_ids } = await hub.client.submitBatch({
      defaults: { command: ['node', '-e', NAME_DEPENDENCIES] },
      tasks: [
        { name: 'join', depends_on: ['left', 'right'] },
        { name: 'left', depends_on: ['top'] },
        { name: 'right', depends_on: ['top'] },
        { name: 'top' },
      ],
    });
    expect(await other.client.waitBatch(id)).toMatchObject({ counts: { completed: 4 }, retries: 0 });
    expect((await hub.client.task(task_ids[0])).result?.output).toBe('join(left(top()),right(top()))');
  });

  it('refuses a cycle by name, and stores nothing of its batch', async () => {
    const stored = async () => [await hub.client.tasks().all(), await hub.client.batches().all()];
    const before = await stored();
    const tasks = [{ name: 'fine' }, { name: 'hen', depends_on: ['egg'] }, { name: 'egg', depends_on: ['hen'] }];
    await expect(hub.client.submitBatch({ defaults: { command: 'true' }, tasks })).rejects.toMatchObject({
      status: 400,
      message: expect.stringMatching(/cycle.*(hen.*egg|egg.*hen)/),
    });
    expect(await stored()).toEqual(before);
  });

  it('never lets two holders of a key overlap', async () => {
    const cwd = tempDir();
    const command = 'echo in >> door; sleep 0.02; echo out >> door';
    const holders = Array.from({ length: 18 }, async (_, index) => {
      const requires = [`agent:${sidecars[index % 3].name}`];
      return (index % 2 ? hub : other).run({ command, cwd, requires, concurrency: { key: 'door' } });
    });
    expect(await Promise.all(holders)).toMatchObject(Array(18).fill({ status: 'completed' }));
    expect(linesOf(join(cwd, 'door'))).toEqual(Array(18).fill(['in', 'out']).flat());
  });

  it("frees a key once a cancelled holder's process is gone, and runs other tasks past its long queue", async () => {
    const concurrency = { key: 'cancelled' };
    const holder = await startWork(hub, { concurrency });
    const next = heldWork({ concurrency });
    const { id, waiting } = await other.client.submit(next.task);
    expect(waiting).toMatchObject({ reason: 'concurrency' });
    const queue = await other.client.submitBatch({ tasks: Array(1_000).fill({ command: 'true', concurrency }) });
    expect(await hub.run({ command: 'true', priority: -1 })).toMatchObject({ status: 'completed' });

    await other.client.cancel(holder.id);
    await next.started();
    expect(isGone(holder.pid)).toBe(true);
    expect((await hub.client.cancelBatch(queue.id)).run_time_ms).toBe(0);
    next.release();
    expect(await hub.client.wait(id)).toMatchObject({ status: 'completed' });
  });

  it('cancels what is unfinished when a batch times out, and keeps what is finished', async () => {
    const slow = heldWork({ name: 'slow' });
    const { id, task_ids } = await hub.client.submitBatch({
      timeout: '1s',
      tasks: [{ command: 'printf kept' }, slow.task, { command: 'true', depends_on: ['slow'] }, { runner: 'absent' }],
    });
    // On a busy machine a second may not be enough to get that far, and a retry starts the clock again.
    const gotThatFar = ({ counts }: Batch) => counts.completed > 0 && slow.executions().length > 0;
    while (!gotThatFar(await other.client.waitBatch(id))) await hub.client.retryBatch(id);
    expect(await other.client.batch(id)).toMatchObject({ timed_out: true, counts: { completed: 1, cancelled: 3 } });
    expect(await Promise.all(task_ids.map((each) => hub.client.task(each)))).toMatchObject([
      { status: 'completed', result: { output: 'kept' } },
      ...Array(3).fill({ status: 'cancelled', failure: { code: 'batch_timeout' } }),
    ]);
    for (const generation of slow.executions()) await untilGone(await slow.started(generation));
  });

  it("frees a key when its holder's sidecar is killed and given up", async () => {
    const concurrency = { key: 'killed' };
    const holder = await startWork(hub, { concurrency, stuck_after: '300ms', max_retries: 0 });
    const { id } = await other.client.submit({ command: 'true', concurrency });
    const { agent } = await hub.client.task(holder.id);
    await sidecars.find((sidecar) => sidecar.name === agent)?.kill();

    const [lost, next] = [await hub.client.wait(holder.id), await hub.client.wait(id)];
    expect([lost, next]).toMatchObject([{ failure: { code: 'agent_lost' } }, { status: 'completed' }]);
    expect(Date.parse(next.started_at as string)).toBeGreaterThanOrEqual(Date.parse(lost.finished_at as string));
    await untilGone(holder.pid);
  });
});

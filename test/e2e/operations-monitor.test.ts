import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import { describeStores, startHub, startPeer, type TestHub, tempFile, until } from '../support/index.js';

const issueOf = async (hub: TestHub, name: string) =>
  (await hub.client.issues().all()).find(({ condition }) => condition === name);

/** Spends the whole of a $10 budget, and leaves one task waiting for it. */
async function spendBudget(hub: TestHub) {
  const peer = await startPeer(hub, { runners: [{ name: 'model' }, { name: 'shell' }] });
  for (const [cost_usd, condition] of [
    [8, 'budget_soft_limit'],
    [2, 'budget_hard_limit'],
  ] as const) {
    await hub.client.submit({ runner: 'model' });
    await peer.finish(await peer.accept(), { usage: { cost_usd } });
    await until(() => issueOf(hub, condition));
  }
  const waiting = await hub.client.submit({ runner: 'model' });
  expect(waiting.waiting).toMatchObject({ reason: 'budget' });
  return { peer, waiting };
}

describeStores('the monitor', (store) => {
  it('names the tasks that wasted most, and resolves once the window has passed', async () => {
    const hub = await startHub({ ...(await store.settings()), sweep_interval: '50ms', expensive_failure_window: '3s' });
    const peer = await startPeer(hub, { slots: 2 });
    const cheap = await hub.client.submit({ command: 'false', max_retries: 0 });
    const dear = await hub.client.submit({ command: 'false', max_retries: 0 });
    const failure = { code: 'exit_code', message: 'exit 1' };
    const attempts = [await peer.accept(), await peer.accept()];
    const waste = (attempt, seconds: number) =>
      peer.finish(attempt, { outcome: 'failed', failure, duration_ms: seconds * 1_000, usage: { cost_usd: 0.25 } });
    await waste(attempts[0], 30);
    await until(() => issueOf(hub, 'dead_letter'));
    expect(await issueOf(hub, 'expensive_failed_task')).toBeUndefined();
    await waste(attempts[1], 100);
    expect((await until(() => issueOf(hub, 'expensive_failed_task'))).details).toEqual({
      wasted_seconds: 130,
      wasted_usd: 0.5,
      top_tasks: [
        { task_id: dear.id, wasted_seconds: 100 },
        { task_id: cheap.id, wasted_seconds: 30 },
      ],
    });
    await until(async () => !(await issueOf(hub, 'expensive_failed_task')));
  });

  it('holds agent tasks at the hard limit, but not commands, until the budget is raised', async () => {
    const hub = await startHub({ ...(await store.settings()), sweep_interval: '50ms', monthly_budget_usd: 10 });
    const { peer, waiting } = await spendBudget(hub);
    expect(await hub.client.budget()).toMatchObject({
      limit_usd: 10,
      consumed_usd: 10,
      remaining_usd: 0,
      percent_consumed: 100,
      at_soft_limit: true,
      at_hard_limit: true,
      total_entries: 2,
    });
    const command = await hub.client.submit({ command: 'true' });
    const attempt = await peer.accept();
    expect(attempt.task_id).toBe(command.id);
    await peer.finish(attempt);

    await hub.restart({ monthly_budget_usd: 100 });
    expect((await (await startPeer(hub, peer.hello)).accept()).task_id).toBe(waiting.id);
    await until(async () => !(await issueOf(hub, 'budget_hard_limit')));
  });
});

it('lets agent tasks go on when the month turns', async () => {
  const source = `
    const real = Date.now;
    let shift = Date.parse('2030-01-31T12:00:00Z') - real();
    Date.now = () => real() + shift;
    process.on('SIGUSR2', () => { shift += 86_400_000; });`;
  const env = { NODE_OPTIONS: `--import=${pathToFileURL(tempFile('calendar.mjs', source))}` };
  const hub = await startHub({ sweep_interval: '50ms', monthly_budget_usd: 10 }, { env });
  const { peer, waiting } = await spendBudget(hub);
  hub.signal('SIGUSR2');
  expect((await peer.accept()).task_id).toBe(waiting.id);
  expect(await hub.client.budget()).toMatchObject({ period: '2030-02', consumed_usd: 0, at_hard_limit: false });
});

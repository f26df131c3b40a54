import { expect, it } from 'vitest';
import { describeConformance } from '../support/index.js';
import { openRig } from './rig.js';

const offering = (...names: string[]) => ({ runners: names.map((name) => ({ name })) });
const AT_ONCE = { retry_backoff: '0s' };

describeConformance('failures', (kind) => {
  it('retries with a doubling backoff, then dead-letters; a replay resets the budget', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const id = await rig.submit({ command: 'false', retry_backoff: '10s' });
    for (const seconds of [10, 20, 40]) {
      await agent.fail('exit_code');
      await rig.pass(`${seconds - 1}s`);
      expect((await rig.task(id)).waiting?.reason).toBe('backoff');
      await rig.pass(`${seconds / 4 + 1}s`);
    }
    await agent.fail('exit_code');
    expect(await rig.task(id)).toMatchObject({ status: 'dead_letter', retry_count: 3, assignment_generation: 4 });
    expect(await rig.store.tasks.retry(id)).toMatchObject({
      retry_count: 0,
      assignment_generation: 5,
      finished_at: null,
    });
    expect((await rig.events(id)).at(-2)).toMatchObject({ type: 'requeued', retry_budget_reset: true });
  });

  it('retries only the exit codes that the task names', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const id = await rig.submit({ command: 'false', retry_exit_codes: [75], ...AT_ONCE });
    for (const exit_code of [75, 1]) await agent.fail('exit_code', {}, { result: { exit_code } });
    expect(await rig.task(id)).toMatchObject({ status: 'failed', retry_count: 1, failure: { class: 'deterministic' } });
  });

  it('has a retry wait for an agent on which it has not failed', async () => {
    const rig = await openRig(kind);
    const good = await rig.connect('good');
    await rig.submit({ command: 'busy' });
    const busy = await good.start();
    const broken = await rig.connect('broken');
    const id = await rig.submit({ command: 'true', ...AT_ONCE });
    await broken.fail('exit_code');
    expect(broken.assignments()).toEqual([]);
    await good.finish(busy);
    expect((await good.start()).task_id).toBe(id);
  });

  it('takes a fault of the machine elsewhere for free, and fails once there is no elsewhere', async () => {
    const rig = await openRig(kind);
    const [first, second] = [await rig.connect('a', offering('r')), await rig.connect('b', offering('r'))];
    const id = await rig.submit({ runner: 'r' });
    await first.fail('auth_failed');
    await second.fail('auth_failed');
    expect(await rig.task(id)).toMatchObject({ status: 'failed', retry_count: 0, assignment_generation: 2 });
  });

  it('gives a task for the default runner to any agent only while no known agent has one', async () => {
    const rig = await openRig(kind);
    const bare = await rig.connect('bare');
    const id = await rig.submit({ prompt: 'hello' });
    await bare.fail('no_wake_command');
    expect((await rig.task(id)).status).toBe('failed');
    const withOwnRunner = await rig.submit({ runner: 'absent', fallback: 'default' });
    expect((await rig.task(withOwnRunner)).waiting?.reason).toBe('no_agent');
    await rig.store.tasks.cancel(withOwnRunner);
    await rig.disconnect(await rig.connect('able', offering('default')));
    await rig.pass('1m');
    expect((await rig.task(await rig.submit({ prompt: 'hello' }))).waiting?.reason).toBe('no_agent');
  });

  it('allows ten free requeues, and then counts them', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const id = await rig.submit({ command: 'true', max_retries: 0 });
    for (let n = 0; n < 11; n++) await agent.finish(await agent.start(), { outcome: 'released' });
    expect(await rig.task(id)).toMatchObject({ status: 'dead_letter', assignment_generation: 11 });
  });

  it('moves on to the fallback after two failures, without the model; one task opens no circuit', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a', offering('main', 'spare'));
    await rig.submit({ runner: 'main', fallback: ['spare'], model: 'big', ...AT_ONCE });
    expect((await agent.fail('exit_code')).task.model).toBe('big');
    expect((await agent.fail('exit_code')).runner).toBe('main');
    const third = await agent.start();
    expect([third.runner, third.task.model]).toEqual(['spare', undefined]);
    expect((await rig.store.fleet.agent('a')).runners[0].circuit?.state).toBe('closed');
  });

  it('opens a circuit after two failures, keeps it across a restart, and admits one trial', async () => {
    const first = await openRig(kind);
    const before = await first.connect('a', offering('r'));
    for (let n = 0; n < 4; n++) await first.submit({ runner: 'r', ...AT_ONCE });
    for (const _ of [1, 2]) await before.fail('provider_error');
    const rig = first.openHub();
    const agent = await rig.connect('a', { ...offering('r'), slots: 4 });
    expect((await rig.task(await rig.submit({ runner: 'r' }))).waiting?.reason).toBe('circuit_open');
    await rig.pass('119s');
    expect(agent.assignments()).toEqual([]);
    expect(await rig.issues()).toMatchObject([{ condition: 'circuit_open' }]);
    await rig.pass('1s');
    await agent.fail('auth_failed');
    expect(agent.assignments()).toEqual([]);
    await rig.pass('120s');
    await agent.finish(await agent.start());
    expect(agent.assignments()).toHaveLength(4);
  });

  it.each([
    ['a named reset', { retry_after_ms: 2 * 3_600_000 }, true],
    ['no named reset', {}, true],
    ['no circuit', { retry_after_ms: 2 * 3_600_000 }, false],
  ])('dead-letters none of 40 tasks that meet a usage limit for hours, with %s', async (_, reset, circuit) => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a', { slots: 2, runners: [{ name: 'claude', circuit }] });
    const { receipt } = await rig.store.batches.submit(
      { tasks: Array(40).fill({ runner: 'claude', max_retries: 0 }) },
      't',
    );
    const failure = { code: 'rate_limited', message: 'limit', from_preset: true, ...reset };
    const liftedAt = rig.time.now + 9 * 3_600_000;
    for (let step = 0; step < 24; step++) {
      for (let open = agent.assignments(); open.length > 0; open = agent.assignments()) {
        for (const each of open)
          await agent.finish(each, rig.time.now < liftedAt ? { outcome: 'failed', failure } : {});
      }
      await rig.pass('30m');
    }
    expect(await rig.store.batches.get(receipt.id)).toMatchObject({ counts: { completed: 40 }, retries: 0 });
    if (circuit) expect(agent.all('task_assign').length).toBeLessThan(40 + 24);
  });

  it('holds agent tasks at the hard limit until it is raised or the month turns', async () => {
    const rig = await openRig(kind, { monthly_budget_usd: 10 });
    const agent = await rig.connect('a', { ...offering('r'), slots: 2 });
    const spend = async (cost_usd: number) => {
      await rig.submit({ runner: 'r' });
      await agent.finish(await agent.start(), { usage: { cost_usd } });
      await rig.sweep();
      return (await rig.issues()).map((issue) => issue.condition);
    };
    expect(await spend(8)).toEqual(['budget_soft_limit']);
    expect(await spend(2)).toEqual(['budget_hard_limit']);
    const id = await rig.submit({ runner: 'r' });
    await rig.submit({ command: 'true' });
    await agent.finish(await agent.start());
    expect((await rig.task(id)).waiting?.reason).toBe('budget');
    expect((await rig.openHub({ monthly_budget_usd: 11 }).task(id)).waiting?.reason).toBe('no_free_slot');
    rig.time.now = Date.parse('2030-04-01T00:00:00Z');
    await rig.sweep();
    expect((await agent.start()).task_id).toBe(id);
    expect(await rig.issues()).toEqual([]);
  });

  it('opens no issue for an old backlog whose agent has only just gone', async () => {
    const rig = await openRig(kind);
    await rig.connect('a');
    for (const _ of [1, 2]) await rig.submit({ command: 'true' });
    await rig.store.fleet.setPaused(true);
    await rig.pass('5m');
    await rig.store.fleet.control('a', 'drain');
    await rig.store.fleet.setPaused(false);
    await rig.sweep();
    expect(await rig.issues()).toEqual([]);
  });

  it('reports tasks that have had no agent for a minute, until they are gone', async () => {
    const rig = await openRig(kind);
    const id = await rig.submit({ runner: 'nobody' });
    await rig.sweep();
    await rig.pass('59s');
    expect(await rig.issues()).toEqual([]);
    await rig.pass('1s');
    expect(await rig.issues()).toMatchObject([
      { condition: 'unroutable_task', details: { count: 1, oldest_task_id: id } },
    ]);
    await rig.store.tasks.cancel(id);
    await rig.sweep();
    expect(await rig.issues()).toEqual([]);
    expect(await rig.database.read.all('SELECT * FROM routes')).toEqual([]);
  });
});

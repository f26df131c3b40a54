/** @module-tag slow */
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Refusal } from '../../shared/src/problem.js';
import { describeStores } from '../support/index.js';
import { type Agent, openRig, ref } from './rig.js';

const FLEET = { slots: 4, runners: [{ name: 'claude' }], capabilities: ['checkpoints'] };
const TASK = { runner: 'claude', prompt: 'Go.', max_retries: 0 };
const dollars = (cost_usd: number) => ({ usage: { output_tokens: 1, cost_usd } });

async function workOff(agent: Agent, report: object) {
  for (let given = agent.assignments(); given.length > 0; given = agent.assignments()) {
    for (const attempt of given) await agent.finish(attempt, report);
  }
}

describeStores('money', (kind) => {
  async function scene(batch: object, flags = {}, hello = {}) {
    const rig = await openRig(kind, flags);
    const agent = await rig.connect('a', { ...FLEET, ...hello });
    const { id, task_ids } = (await rig.store.batches.submit({ defaults: TASK, tasks: [{}], ...batch }, 'tester'))
      .receipt;
    const conditions = async () => {
      await rig.sweep();
      return (await rig.issues()).map(({ condition }) => condition);
    };
    const spent = async () => (await rig.store.fleet.overview()).budget;
    return { ...rig, ...rig.store, agent, id, task_ids, conditions, spent, batch: () => rig.store.batches.get(id) };
  }

  it('holds a batch at its cap, lets other work pass, and goes on at another hub once the cap is raised', async () => {
    const tasks = [...Array.from({ length: 39 }, (_, n) => ({ name: `t${n}` })), { depends_on: ['t38'] }];
    const { agent, id, task_ids, batch, task, conditions, submit, openHub, sweep } = await scene({
      tasks,
      max_cost_usd: 10,
    });
    await workOff(agent, dollars(1));
    expect(await batch()).toMatchObject({
      at_cap: true,
      status: 'running',
      usage: { cost_usd: 13 },
      counts: { queued: 27 },
    });
    expect((await task(task_ids[38])).waiting).toMatchObject({
      reason: 'budget',
      message: expect.stringContaining('$13.00'),
    });
    expect(await conditions()).toEqual(['batch_at_cap']);
    const other = await submit(TASK);
    await workOff(agent, dollars(1));
    expect((await task(other)).status).toBe('completed');

    const { budgets } = openHub().store;
    expect(await budgets.setCap(id, 13, 'lead')).toMatchObject({ at_cap: true });
    expect(await budgets.setCap(id, 50, 'lead')).toMatchObject({ at_cap: false });
    await sweep();
    await workOff(agent, dollars(1));
    expect(await batch()).toMatchObject({ status: 'ended', counts: { completed: 40 }, retries: 0 });
    expect(await conditions()).toEqual([]);
  });

  it('holds and wakes more tasks than one commit takes', async () => {
    const { agent, id, batch, budgets, sweep } = await scene(
      { tasks: Array(1_300).fill({}), max_cost_usd: 1 },
      {},
      { slots: 200 },
    );
    await workOff(agent, dollars(1));
    await sweep();
    expect((await batch()).counts).toMatchObject({ completed: 200, queued: 1_100 });
    await budgets.setCap(id, null, 'lead');
    await sweep();
    for (let given = agent.assignments(); given.length > 0; given = agent.assignments()) {
      await agent.say(
        ...given.map((each) => ({ type: 'task_result' as const, ...ref(each), outcome: 'completed' as const })),
      );
    }
    expect((await batch()).counts.completed).toBe(1_300);
  });

  it('pauses a task any number of times, with no retry and no waste, and carries its work on', async () => {
    const { agent, id, task_ids, task, budgets, tasks, fleet, sweep } = await scene({ max_cost_usd: 1 });
    for (let round = 1; round <= 12; round++) {
      const attempt = await agent.start();
      expect(attempt).toMatchObject({ batch_has_cap: true, generation: round });
      if (round > 1) expect((await tasks.attempt(attempt))?.start?.from).toMatchObject({ interruption: 'budget' });
      expect(await budgets.reportSpend(attempt, undefined)).toBe(false);
      expect(await budgets.reportSpend(attempt, { input_tokens: 0, cached_input_tokens: 0, ...dollars(1).usage })).toBe(
        true,
      );
      await agent.finish(attempt, { outcome: 'released', paused: true, result: { session_id: 's' }, ...dollars(1) });
      expect(await task(task_ids[0])).toMatchObject({ waiting: { reason: 'budget' }, retry_count: 0, failure: null });
      await budgets.setCap(id, round + 1, 'lead');
      await sweep();
    }
    expect((await fleet.overview()).meta.totals).toMatchObject({ costUsd: 12, wastedUsd: 0 });
  });

  it('gives up on a task that keeps pausing although its batch has money', async () => {
    const { agent, task_ids, task } = await scene({ max_cost_usd: 100 });
    await workOff(agent, { outcome: 'released', paused: true });
    expect(await task(task_ids[0])).toMatchObject({ status: 'dead_letter', assignment_generation: 11 });
  });

  it('goes on when a final cost is lower than the estimate that reached the cap', async () => {
    const { agent, task_ids, task, sweep, pass } = await scene({ tasks: [{}, { delay: '1m' }], max_cost_usd: 5 });
    await agent.say({ type: 'task_progress', ...ref(await agent.start()), ...dollars(6) });
    await pass('1m');
    expect((await task(task_ids[1])).waiting?.reason).toBe('budget');
    await agent.finish({ task_id: task_ids[0], generation: 1 }, dollars(4));
    await sweep();
    expect((await task(task_ids[1])).status).toBe('assigned');
  });

  it('keeps a held task that is cancelled out of the queue, and holds its retry', async () => {
    const { agent, id, task_ids, task, tasks, budgets, sweep } = await scene(
      { tasks: [{}, {}], max_cost_usd: 1 },
      {},
      { slots: 1 },
    );
    await workOff(agent, dollars(1));
    await tasks.cancel(task_ids[1]);
    expect((await tasks.retry(task_ids[1])).waiting?.reason).toBe('budget');
    await tasks.cancel(task_ids[1]);
    await budgets.setCap(id, 9, 'lead');
    await sweep();
    expect((await task(task_ids[1])).status).toBe('cancelled');
    expect(agent.assignments()).toEqual([]);
  });

  it('warns of a runner with no known cost while the batch runs, and not of a plain command', async () => {
    const tasks = [{}, { command: 'true' }, { delay: '1h' }];
    const { agent, task_ids, task, batch, conditions } = await scene({ tasks, max_cost_usd: 5 });
    await workOff(agent, {});
    expect((await task(task_ids[0])).result?.warnings).toMatchObject([{ code: 'cost_limit_not_enforced' }]);
    expect((await task(task_ids[1])).result?.warnings).toEqual([]);
    expect((await batch()).unpriced_runners).toEqual(['claude']);
    expect(await conditions()).toEqual(['batch_cost_unknown']);
  });

  it.each([1, 2, 3, 4])(
    'starts nothing at the cap and strands nothing, whatever shares a commit (seed %i)',
    async (seed) => {
      const many = Array.from({ length: 24 }, (_, n) => ({
        name: `t${n}`,
        ...(n % 4 === 3 && { depends_on: [`t${n - 2}`] }),
      }));
      const rig = await scene({ tasks: many, max_cost_usd: 2 }, {}, { capabilities: ['checkpoints', 'messages'] });
      const { agent, id, task_ids, budgets, tasks } = rig;
      const open = [];
      const acts = [
        () => open.length > 0 && agent.finish(open.shift(), dollars(1)),
        () => open.length > 0 && agent.finish(open.pop(), { outcome: 'released', paused: true, ...dollars(1) }),
        (n) => budgets.setCap(id, n + 1, 'lead'),
        (n) => budgets.correctCost(task_ids[n], { cost_usd: n % 3, generation: 1 }, 'lead'),
        (n) => tasks.tell(task_ids[n], { text: 'Go on' }, 'lead'),
        (n) => tasks.get(task_ids[n]),
        () => rig.sweep(),
      ];
      const group = fc.array(fc.tuple(fc.nat(acts.length - 1), fc.nat(23)), { minLength: 1, maxLength: 5 });
      for (const steps of fc.sample(group, { seed, numRuns: 60 })) {
        open.push(...agent.assignments());
        const wasAtCap = (await rig.batch()).at_cap;
        await Promise.all(
          steps.map(([act, n]) =>
            Promise.resolve(acts[act](n)).catch((error) => expect(error).toBeInstanceOf(Refusal)),
          ),
        );
        const given = agent.assignments();
        if (wasAtCap && steps.every(([act]) => act !== 2 && act !== 3)) expect(given).toEqual([]);
        open.push(...given);
      }
      await budgets.setCap(id, null, 'lead');
      await rig.sweep();
      for (const attempt of open) await agent.finish(attempt, dollars(1));
      await workOff(agent, dollars(1));
      const { counts, usage } = await rig.batch();
      expect(counts.completed).toBe(24);
      expect((await rig.spent()).consumed_usd).toBe(usage.cost_usd);
    },
  );

  it('overrides the monthly limit at every hub, until that is undone', async () => {
    const { agent, task_ids, task, budgets, openHub } = await scene(
      { tasks: [{}, {}] },
      { monthly_budget_usd: 1 },
      { slots: 1 },
    );
    await workOff(agent, dollars(2));
    expect((await task(task_ids[1])).waiting?.reason).toBe('budget');
    await budgets.setMonthlyLimit(9, 'lead');
    expect((await task(task_ids[1])).status).toBe('assigned');
    expect((await openHub().store.fleet.overview()).budget).toMatchObject({
      limit_usd: 9,
      override: { by: 'lead', setting_usd: 1 },
    });
    expect(await budgets.setMonthlyLimit(null, 'lead')).toMatchObject({ limit_usd: null, at_hard_limit: false });
    const undone = await budgets.setMonthlyLimit(undefined, 'lead');
    expect(undone).toMatchObject({ limit_usd: 1, at_hard_limit: true });
    expect(undone.override).toBeUndefined();
  });

  it('corrects a cost in its task, its batch and its own month, and keeps the result', async () => {
    const { agent, task_ids, task, batch, budgets, tasks, fleet, time, sweep, spent } = await scene(
      { tasks: [{}, {}], max_cost_usd: 10 },
      {},
      { slots: 1 },
    );
    await expect(budgets.correctCost(task_ids[0], { cost_usd: 1 }, 'lead')).rejects.toThrow('still open');
    await expect(budgets.correctCost(task_ids[1], { cost_usd: 1 }, 'lead')).rejects.toThrow('has not run');
    await workOff(agent, { result: { output: 'done' }, ...dollars(4_200) });
    time.now = Date.parse('2030-04-02T00:00:00Z');
    await budgets.correctCost(task_ids[0], { cost_usd: 5 }, 'lead');
    await budgets.correctCost(task_ids[0], { cost_usd: 0.42 }, 'lead');
    await sweep();
    expect(await task(task_ids[0])).toMatchObject({
      usage: { cost_usd: 0.42, output_tokens: 1 },
      result: { output: 'done' },
    });
    expect((await tasks.attempts(task_ids[0], { limit: 9 })).items).toMatchObject([{ reported_cost_usd: 4_200 }]);
    expect(await batch()).toMatchObject({ at_cap: false, usage: { cost_usd: 0.42 }, counts: { assigned: 1 } });
    expect((await fleet.overview()).meta.spend['2030-03']).toMatchObject({ usd: 0.42, entries: 1 });
    expect((await spent()).consumed_usd).toBe(0);
  });

  it('keeps a correction of a lost attempt when its report comes after all', async () => {
    const rig = await scene({ tasks: [{ max_retries: 1 }] });
    const lost = await rig.agent.start();
    await rig.disconnect(rig.agent);
    await rig.pass('11m');
    await workOff(await rig.connect('b', FLEET), dollars(1));
    await rig.pass('1m');
    await expect(rig.budgets.correctCost(lost.task_id, { cost_usd: 2 }, 'lead')).rejects.toThrow('generation');
    await rig.budgets.correctCost(lost.task_id, { cost_usd: 2, generation: 1 }, 'lead');
    await rig.connect('a', FLEET, [
      { ...ref(lost), state: 'finished', result: { outcome: 'completed', ...dollars(900) } },
    ]);
    expect(await rig.spent()).toMatchObject({ consumed_usd: 2, total_entries: 1 });
    expect((await rig.spent()).cost_complete).toBeUndefined();
    expect((await rig.fleet.overview()).meta.totals.wastedUsd).toBe(2);
  });
});

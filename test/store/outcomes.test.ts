/** @module-tag slow */
import { expect, it } from 'vitest';
import type { AttemptReport } from '../../shared/src/result.js';
import type { TaskInput } from '../../shared/src/task-spec.js';
import { describeStores } from '../support/index.js';
import { failed, openWorkRig, TASK, usage } from './work-rig.js';

const DAY_MS = 86_400_000;
const NOTHING = { accepted: 0, landed: 0, rejected: 0, cost_usd: null, cost_per_accepted_usd: null };
const ran = { tool: 'r', summary: '', outcome: 'ok', runtime_ms: 1, exit_code: 0, output_len: 1 } as const;

/** The model is as the sidecar reports it. A check follows, which has none. */
const costing = (usd: number, model?: string): Partial<AttemptReport> => ({
  usage: usage(1, usd),
  executions: [
    { ...ran, kind: 'runner', model },
    { ...ran, kind: 'check' },
  ],
});

describeStores('what the money bought', (kind) => {
  async function openDesk() {
    const rig = await openWorkRig(kind);
    const runners = ['r', 'other'].map((name) => ({ name, circuit: false }));
    const agent = await rig.connect('mini', { runners, capabilities: ['checkpoints'] });
    const finish = async (report: Partial<AttemptReport>) => agent.finish(await agent.start(), report);
    const recent = () => rig.records.outcomes.recent(rig.time.now);
    async function run(fields: TaskInput, report: Partial<AttemptReport>) {
      const id = await rig.submit({ ...(fields.follow_up_of ? {} : TASK), max_retries: 0, ...fields });
      await finish(report);
      return id;
    }
    return {
      ...rig,
      finish,
      recent,
      run,
      accept: (id: string) => rig.store.tasks.review(id, { verdict: 'accepted' }, 'lead'),
      reject: (id: string) => rig.store.tasks.review(id, { verdict: 'rejected' }, 'lead'),
      /** Runner, model, accepted, rejected, cost, and cost for each accepted change. */
      lines: async () =>
        (await recent()).by_model.map((row) => [
          row.runner,
          row.model,
          row.accepted,
          row.rejected,
          row.cost_usd,
          row.cost_per_accepted_usd,
        ]),
    };
  }

  it('charges rejected work to the accepted changes of its runner and model, and leaves unreviewed work out', async () => {
    const { run, accept, reject, recent, time, database } = await openDesk();
    await run({}, costing(100, 'large'));
    const since = new Date(time.now - 30 * DAY_MS).toISOString();
    expect(await recent()).toEqual({ by_model: [], omitted: 0, total: NOTHING, since, truncated: false });
    expect(await database.read.all('SELECT seq FROM tasks WHERE judged_at IS NOT NULL')).toEqual([]);

    await accept(await run({}, costing(0.1, 'large')));
    await accept(await run({}, { ...costing(0.2, 'large'), outcome: 'partial_pass' }));
    await reject(await run({}, costing(3, 'large')));
    await reject(await run({}, costing(0.5, 'small')));
    await accept(await run({ runner: 'other' }, costing(4, 'large')));
    const { by_model, total } = await recent();
    expect(by_model).toEqual([
      { runner: 'other', model: 'large', accepted: 1, landed: 0, rejected: 0, cost_usd: 4, cost_per_accepted_usd: 4 },
      { runner: 'r', model: 'large', accepted: 2, landed: 0, rejected: 1, cost_usd: 3.3, cost_per_accepted_usd: 1.65 },
      { runner: 'r', model: 'small', accepted: 0, landed: 0, rejected: 1, cost_usd: 0.5, cost_per_accepted_usd: null },
    ]);
    expect(total).toEqual({ accepted: 3, landed: 0, rejected: 2, cost_usd: 7.8, cost_per_accepted_usd: 2.6 });
  });

  it('follows a verdict that is replaced, or voided by a retry, whose cost adds to the first', async () => {
    const { run, finish, accept, reject, lines, store } = await openDesk();
    const id = await run({}, { ...costing(1, 'small'), outcome: 'partial_pass' });
    await accept(id);
    expect(await lines()).toEqual([['r', 'small', 1, 0, 1, 1]]);
    await reject(id);
    expect(await lines()).toEqual([['r', 'small', 0, 1, 1, null]]);
    await store.tasks.retry(id);
    expect(await lines()).toEqual([]);
    await finish(costing(2, 'large'));
    await accept(id);
    expect(await lines()).toEqual([['r', 'large', 1, 0, 3, 3]]);
  });

  it('takes the model that was asked for unless the sidecar names one, and none for a fallback', async () => {
    const { run, finish, accept, lines } = await openDesk();
    await accept(await run({ model: 'asked' }, costing(9)));
    const fallen = await run(
      { model: 'asked', fallback: ['other'], max_retries: 1 },
      failed('auth_failed', costing(1, 'asked')),
    );
    await finish(costing(2));
    await accept(fallen);
    const odd = `a\0'"<b>\ud800`;
    await accept(await run({}, costing(1, odd)));
    expect(await lines()).toEqual([
      ['r', 'asked', 1, 0, 9, 9],
      ['other', null, 1, 0, 3, 3],
      ['r', odd, 1, 0, 1, 1],
    ]);
  });

  it('gives an unknown cost as null, and marks a partial one', async () => {
    const { run, accept, recent } = await openDesk();
    const unpriced = { usage: { ...usage(5, 0), cost_usd: null } };
    await accept(await run({ model: 'mixed' }, unpriced));
    expect((await recent()).total).toEqual({ ...NOTHING, accepted: 1 });
    await accept(await run({ model: 'mixed' }, costing(3)));
    await accept(await run({ model: 'free' }, costing(0)));
    await accept(await run({ model: 'dark' }, unpriced));
    const { by_model, total } = await recent();
    const one = { ...NOTHING, runner: 'r', accepted: 1 };
    expect(by_model).toEqual([
      { ...one, model: 'mixed', accepted: 2, cost_usd: 3, cost_per_accepted_usd: 1.5, cost_complete: false },
      { ...one, model: 'free', cost_usd: 0, cost_per_accepted_usd: 0 },
      { ...one, model: 'dark' },
    ]);
    expect(total).toMatchObject({ cost_usd: 3, cost_per_accepted_usd: 0.75, cost_complete: false });
  });

  it('counts the cost of a failure that is dismissed but no change, and nothing for a task that never ran', async () => {
    const { run, submit, accept, reject, lines, store } = await openDesk();
    await accept(await run({}, failed('exit_code', costing(2))));
    const unstarted = await submit({ ...TASK, delay: '1h' });
    await store.tasks.cancel(unstarted);
    await reject(unstarted);
    expect(await lines()).toEqual([['r', null, 0, 0, 2, null]]);
  });

  it('counts a thread once, with all of its cost, under its last runner', async () => {
    const { run, accept, reject, lines } = await openDesk();
    const first = await run({}, costing(1, 'small'));
    const second = await run({ follow_up_of: first }, costing(2, 'small'));
    const last = await run({ follow_up_of: second, runner: 'other' }, costing(4, 'large'));
    await reject(last);
    expect(await lines()).toEqual([['other', 'large', 0, 1, 7, null]]);
    await accept(last);
    expect(await lines()).toEqual([['other', 'large', 1, 0, 7, 7]]);
    for (const giveOwnVerdict of [accept, reject]) {
      await giveOwnVerdict(second);
      expect(await lines()).toEqual([['other', 'large', 1, 0, 7, 7]]);
    }
  });

  it('keeps accepted work when a follow-up is rejected, and gives a forked step to its accepted branch', async () => {
    const { run, accept, reject, lines } = await openDesk();
    const good = await run({}, costing(1, 'a'));
    await accept(good);
    await reject(await run({ follow_up_of: good }, costing(2, 'b')));
    expect(await lines()).toEqual([
      ['r', 'b', 0, 1, 2, null],
      ['r', 'a', 1, 0, 1, 1],
    ]);
    await accept(await run({ follow_up_of: good }, costing(4, 'c')));
    await reject(await run({ follow_up_of: good }, costing(1, 'b')));
    expect(await lines()).toEqual([
      ['r', 'c', 1, 0, 5, 5],
      ['r', 'b', 0, 2, 3, null],
    ]);
  });

  it("gives a batch its own tasks and their later follow-ups, and nobody else's", async () => {
    const { run, finish, accept, reject, store, records } = await openDesk();
    await accept(await run({}, costing(100)));
    const tasks = [{ ...TASK, name: 'plan' }, { follow_up_of: 'plan' }, { ...TASK, depends_on: ['plan'] }];
    const { receipt } = await store.batches.submit({ tasks }, 'tester');
    const [, built, lone] = receipt.task_ids;
    for (const usd of [1, 2, 2]) await finish(costing(usd));
    await accept(await run({}, costing(100)));
    const figures = async () => (await records.outcomes.ofBatch(await store.batches.get(receipt.id))).total;
    expect(await figures()).toEqual(NOTHING);

    await reject(lone);
    const polished = await run({ follow_up_of: built }, costing(8));
    await accept(await run({ follow_up_of: polished }, costing(16)));
    expect(await figures()).toEqual({ accepted: 1, landed: 0, rejected: 1, cost_usd: 29, cost_per_accepted_usd: 29 });
  });

  it('forgets a verdict after 30 days', async () => {
    const { run, accept, records, time } = await openDesk();
    await accept(await run({}, costing(1)));
    expect((await records.outcomes.recent(time.now + 30 * DAY_MS)).total.accepted).toBe(1);
    expect((await records.outcomes.recent(time.now + 30 * DAY_MS + 1)).total).toEqual(NOTHING);
  });

  it('reads only the latest 10,000 verdicts, lists 50 models, and says so', async () => {
    const { recent, database, time } = await openDesk();
    await database.write((sql) =>
      sql.run(`WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 10500)
        INSERT INTO tasks (seq, id, status, priority, created_at, terms, state, judged_at, judged)
        SELECT n, 'id' || n, 'completed', 0, 0, '{}', '{}', ${time.now} - n,
          '{"verdict":"accepted","runner":"r","usd":0.5,"model":"m' || (n % 80) || '"}' FROM numbers`),
    );
    const { by_model, ...rest } = await recent();
    expect(by_model.map(({ accepted }) => accepted)).toEqual(Array(50).fill(125));
    expect(rest).toEqual({
      omitted: 30,
      total: { accepted: 10_000, landed: 0, rejected: 0, cost_usd: 5_000, cost_per_accepted_usd: 0.5 },
      since: new Date(time.now - 10_001).toISOString(),
      truncated: true,
    });
  });
});

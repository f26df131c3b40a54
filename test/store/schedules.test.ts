/** @module-tag slow */
import { expect, it } from 'vitest';
import { TaskSearch } from '../../hub/src/store/queue/task-search.js';
import { TokenRecords } from '../../hub/src/store/token-records.js';
import { systemClock } from '../../shared/src/clock.js';
import { parseDuration } from '../../shared/src/duration.js';
import { SCHEDULE_LIMITS } from '../../shared/src/schedule.js';
import { describeConformance } from '../support/index.js';
import { openRig } from './rig.js';

const ADMIN = { name: 'admin', role: 'admin', tokenHash: null } as const;
const TASK = { command: 'work', max_retries: 0, timeout: '365d' };

/** The rig's clock begins at noon on 10 March 2030. */
async function openSchedules(kind, start?: string) {
  const rig = await openRig(kind);
  if (start) rig.time.now = Date.parse(start);
  const { schedules } = rig.store;
  const tokens = new TokenRecords(rig.database);
  const runs = async (name = 'job') => (await schedules.runs(name, { limit: 1_000 })).items.reverse();
  return {
    ...rig,
    schedules,
    tokens,
    runs,
    outcomes: async () => (await runs()).map(({ outcome }) => outcome),
    add: (cron: string, more = {}, by = ADMIN) => schedules.create({ name: 'job', cron, task: TASK, ...more }, by),
    async token(name: string, role, lasts?: string) {
      await tokens.add(name, name, { name, role, agent: null }, (now) => (lasts ? now + parseDuration(lasts) : null));
      return { name, role, tokenHash: name };
    },
    /** Moves the clock in one step, forwards or with a "-" back. */
    async jump(duration: string) {
      rig.time.now += duration.startsWith('-') ? -parseDuration(duration.slice(1)) : parseDuration(duration);
      await rig.sweep();
      const nextInMs = await schedules.fireDue();
      await rig.store.sessions.monitor();
      return nextInMs;
    },
    troubles: async () => (await rig.issues()).filter(({ condition }) => condition.startsWith('schedule')),
    async storedEnv(id: string) {
      const query = 'SELECT spec FROM task_ids JOIN specs USING (task_seq) WHERE task_id = ?';
      return JSON.parse((await rig.database.read.all(query, id))[0].spec).env;
    },
  };
}

describeConformance('schedules', (kind) => {
  it('fire at their time and not before, as their token, with a label', async () => {
    const { add, jump, runs, task, token, schedules, database } = await openSchedules(kind);
    expect(await schedules.fireDue()).toBeUndefined();
    const made = await add('30 * * * *', {}, await token('ci', 'submit'));
    expect(made).toMatchObject({ timezone: 'UTC', status: 'active', owner: { name: 'ci', role: 'submit' } });
    expect(made.next_times).toEqual(['12', '13', '14'].map((hour) => `2030-03-10T${hour}:30:00.000Z`));
    expect(await jump('29m59s')).toBe(1_000);
    expect(await new TaskSearch(database, systemClock).find({}, 1e9, 10)).toEqual([]);
    expect(await jump('1s')).toBe(3_600_000);
    const [run] = await runs(made.id);
    expect(run).toMatchObject({ outcome: 'ran', due_at: made.next_times[0], missed: 0, status: 'queued' });
    expect(await task(run.task_id)).toMatchObject({
      submitted_by: 'ci',
      spec: { name: 'job', labels: { schedule: 'job' } },
    });
  });

  it.each([
    ['a task', { task: TASK }, 1],
    ['a batch', { task: undefined, batch: { tasks: [TASK, TASK] } }, 2],
    [
      'a batch that is stored in steps',
      { task: undefined, batch: { defaults: { runner: 'a', prompt: 'x'.repeat(500_000) }, tasks: Array(10).fill({}) } },
      10,
    ],
  ])('submit %s once when hubs race for it', async (_what, template, tasks) => {
    const { add, openHub, time, runs, database } = await openSchedules(kind);
    await add('* * * * *', { ...template, overlap: true });
    const hubs = [openHub(), openHub(), openHub()];
    for (let minute = 0; minute < 2; minute++) {
      time.now += 60_000;
      await Promise.all(hubs.map(({ store }) => store.schedules.fireDue()));
    }
    expect(await runs()).toMatchObject([{ outcome: 'ran' }, { outcome: 'ran' }]);
    for (const table of ['tasks', 'specs'])
      expect(await database.read.all(`SELECT 1 FROM ${table}`)).toHaveLength(2 * tasks);
  });

  const quarters = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12].map((n) =>
    new Date(n * 900_000).toISOString().slice(11, 16),
  );
  it.each([
    ['30 2 * * *', '2030-03-31', ['01:00']],
    ['30 2 * * *', '2030-10-27', ['00:30']],
    ['0 * * * *', '2030-03-31', ['01:00', '02:00', '03:00']],
    ['0 * * * *', '2030-10-27', ['01:00', '02:00', '03:00']],
    ['*/15 * * * *', '2030-03-31', quarters],
    ['*/15 * * * *', '2030-10-27', quarters],
  ])(
    'fire "%s" in Berlin through the change on %s, though each step has a new hub and a new reckoning',
    async (cron, day, inUtc) => {
      const { add, openHub, time, runs } = await openSchedules(kind, `${day}T00:00:00Z`);
      await add(cron, { timezone: 'Europe/Berlin', overlap: true });
      for (let step = 0; step < 12; step++) {
        time.now += 900_000;
        const { schedules } = openHub().store;
        await schedules.fireDue();
        await schedules.pause('job', ADMIN);
        await schedules.resume('job', ADMIN);
      }
      expect(await runs()).toMatchObject(
        inUtc.map((at) => ({ due_at: `${day}T${at}:00.000Z`, outcome: 'ran', missed: 0 })),
      );
    },
  );

  it('make up for an outage with one run, and count only so far', async () => {
    const { add, jump, runs } = await openSchedules(kind);
    await add('0 * * * *');
    await add('* * * * * *', { name: 'often' });
    expect(await jump('30d')).toBe(1_000);
    expect(await runs()).toMatchObject([{ due_at: '2030-03-10T13:00:00.000Z', missed: 719, missed_complete: true }]);
    expect(await runs('often')).toMatchObject([{ outcome: 'ran', missed: 1_000, missed_complete: false }]);
  });

  it('do not make up for a pause, and record a time that the pause cut off', async () => {
    const { add, jump, runs, schedules, time } = await openSchedules(kind);
    await add('0 * * * *');
    time.now += 3_600_000;
    expect(await schedules.pause('job', ADMIN)).toMatchObject({ status: 'paused', next_times: [] });
    expect(await jump('5h10m')).toBeUndefined();
    await schedules.resume('job', ADMIN);
    expect(await jump('0s')).toBe(50 * 60_000);
    expect(await runs()).toMatchObject([{ outcome: 'skipped', reason: expect.stringContaining('paused') }]);
  });

  it('wait for a clock that is set back, unless it was more than a day ahead', async () => {
    const { add, jump, runs, schedules } = await openSchedules(kind);
    await add('0 * * * *', { overlap: true });
    await jump('1h');
    await jump('-90m');
    await schedules.change('job', { cron: '0,30 * * * *' }, ADMIN);
    expect(await jump('90m')).toBe(30 * 60_000);
    expect(await runs()).toHaveLength(1);
    await jump('300d');
    expect(await jump('-300d')).toBe(30 * 60_000);
  });

  it('skip while the last run is unfinished, and raise an issue if that goes on', async () => {
    const { add, jump, runs, outcomes, connect, troubles, schedules } = await openSchedules(kind);
    const agent = await connect('a');
    await add('*/5 * * * *');
    await jump('5m');
    const attempt = await agent.start();
    await expect(schedules.runNow('job', ADMIN)).rejects.toMatchObject({ code: 'conflict' });
    await jump('5m');
    await jump('5m');
    expect(await troubles()).toEqual([]);
    await jump('5m');
    expect((await runs())[1].reason).toContain(attempt.task_id.slice(-8));
    expect(await troubles()).toMatchObject([{ message: expect.stringContaining('skipped 3 times') }]);
    await agent.finish(attempt);
    await jump('5m');
    expect(await outcomes()).toEqual(['ran', 'skipped', 'skipped', 'skipped', 'ran']);
    expect(await troubles()).toEqual([]);
  });

  it.each([
    ['tasks', { task: TASK }, 'dead_letter'],
    ['batches', { task: undefined, batch: { tasks: [TASK] } }, 'failed'],
  ])('raise an issue after three %s that fail, until one completes', async (_what, template, failed) => {
    const { add, jump, connect, troubles, schedules, runs } = await openSchedules(kind);
    const agent = await connect('a');
    await add('* * * * *', template);
    for (let run = 0; run < 3; run++) {
      await jump('1m');
      expect(await troubles()).toEqual([]);
      await agent.fail('exit_code');
    }
    await jump('0s');
    expect(await troubles()).toMatchObject([{ condition: 'schedule_failing', details: { schedule: 'job' } }]);
    expect(await schedules.runNow('job', ADMIN)).toMatchObject({ due_at: null, outcome: 'ran' });
    await jump('0s');
    expect(await troubles()).toHaveLength(1);
    await agent.finish(await agent.start());
    await jump('0s');
    expect(await troubles()).toEqual([]);
    expect((await runs()).map(({ status }) => status)).toEqual([failed, failed, failed, 'completed']);
  });

  it('record why a run was refused, and keep only the latest runs', async () => {
    const { add, jump, runs, submit, store, troubles, time, schedules } = await openSchedules(kind);
    const needed = await submit(TASK);
    await add('* * * * *', { task: { ...TASK, depends_on: [needed] } });
    await store.tasks.cancel(needed);
    expect(await store.tasks.forget([(await store.tasks.locate(needed)).seq], time.now + 1)).toBe(1);
    for (let run = 0; run <= SCHEDULE_LIMITS.runsKept; run++) {
      time.now += 60_000;
      await schedules.fireDue();
    }
    await jump('0s');
    const kept = await runs();
    expect(kept).toHaveLength(SCHEDULE_LIMITS.runsKept);
    expect(kept[0]).toMatchObject({
      number: 2,
      outcome: 'refused',
      reason: expect.stringContaining('there is no task'),
    });
    expect(await troubles()).toMatchObject([{ message: expect.stringContaining('was refused') }]);
  });

  it.each(['was revoked', 'expired'])('stop when their token %s, until someone takes them over', async (how) => {
    const { add, jump, token, tokens, troubles, schedules, outcomes, runs, task } = await openSchedules(kind);
    await add('0 * * * *', {}, await token('lead', 'maintain', how === 'expired' ? '10m' : undefined));
    if (how === 'was revoked') await tokens.remove('lead');
    await jump('10m');
    expect(await troubles()).toMatchObject([{ condition: 'schedule_stopped', message: expect.stringContaining(how) }]);
    expect(await jump('3h')).toBeUndefined();
    expect(await outcomes()).toEqual([]);
    const weak = await token('ci', 'submit');
    await expect(schedules.change('job', { task: TASK }, weak)).rejects.toMatchObject({ code: 'forbidden' });
    const resumed = await schedules.resume('job', weak);
    expect(resumed).toMatchObject({ status: 'active', reason: null, owner: { name: 'ci', role: 'submit' } });
    await jump('1h');
    expect(await troubles()).toEqual([]);
    expect((await task((await runs())[0].task_id)).submitted_by).toBe('ci');
  });

  it('stay stopped through a change, and do not blame the token of their new owner', async () => {
    const { add, jump, token, tokens, schedules } = await openSchedules(kind);
    await add('0 * * * *', {}, await token('lead', 'maintain'));
    await tokens.remove('lead');
    await jump('10m');
    expect(await schedules.change('job', { overlap: true }, ADMIN)).toMatchObject({
      status: 'stopped',
      owner: { name: 'admin' },
      reason: 'it has not been resumed after its earlier token lapsed',
    });
  });

  it("are closed to a weaker token than their owner's, and pass to whoever changes them", async () => {
    const { add, token, schedules } = await openSchedules(kind);
    const [weak, lead] = [await token('ci', 'submit'), await token('lead', 'maintain')];
    await add('0 * * * *', {}, lead);
    const forbidden = { code: 'forbidden' };
    await expect(schedules.change('job', { task: { command: 'other' } }, weak)).rejects.toMatchObject(forbidden);
    for (const action of ['pause', 'resume', 'runNow', 'remove']) {
      await expect(schedules[action]('job', weak)).rejects.toMatchObject(forbidden);
    }
    await schedules.pause('job', ADMIN);
    expect((await schedules.resume('job', ADMIN)).owner.name).toBe('lead');
    expect((await schedules.change('job', { overlap: true }, ADMIN)).owner.name).toBe('admin');
  });

  it('hide variables, and keep those that come back hidden', async () => {
    const { add, schedules, storedEnv, store } = await openSchedules(kind);
    const tasks = ['one', 'two'].map((name) => ({ name, command: 'work', env: { OWN: `secret-${name}` } }));
    const made = await add('0 * * * *', { task: undefined, batch: { defaults: { env: { ALL: 'secret' } }, tasks } });
    expect(JSON.stringify([made, await schedules.list({ limit: 9 })])).not.toContain('secret');
    await schedules.change('job', { batch: { ...made.batch, tasks: made.batch.tasks.toReversed() } }, ADMIN);
    await schedules.runNow('job', ADMIN);
    const [{ task }] = await store.tasks.getMany([1], { brief: true, maxBytes: 1e6 });
    expect(await storedEnv(task.id)).toEqual({ ALL: 'secret', OWN: 'secret-two' });
    await expect(schedules.change('job', { task: made.batch.tasks[0] }, ADMIN)).rejects.toThrow('no stored value');
  });

  it('refuse what could not run, and store nothing', async () => {
    const { add, schedules, database } = await openSchedules(kind);
    const batch = (fields) => ({ task: undefined, batch: { tasks: [TASK], ...fields } });
    for (const [fields, complaint] of [
      [{ cron: '0 0 30 2 *' }, 'cron: never fires'],
      [{ cron: '2031-01-01T00:00:00' }, 'run_at'],
      [{ cron: '0 0 0 1 1 * 2031' }, 'and has 7'],
      [{ cron: '61 * * * *' }, 'minute'],
      [{ cron: '* * * * \0' }, 'may hold only'],
      [{ timezone: 'Mars/Olympus' }, 'no time zone'],
      [{ timezone: '+02:00' }, 'no time zone'],
      [{ task: undefined }, 'either'],
      [{ batch: { tasks: [TASK] } }, 'either'],
      [{ task: {} }, 'task: a task needs'],
      [{ task: { ...TASK, idempotency_key: 'k' } }, 'task.idempotency_key'],
      [{ task: { ...TASK, labels: { schedule: 'x' } } }, 'task.labels.schedule'],
      [{ task: { ...TASK, depends_on: ['gone'] } }, 'task.depends_on: there is no task'],
      [{ task: { runner: 'a', prompt: 'x'.repeat(SCHEDULE_LIMITS.templateBytes) } }, 'past the limit of 1 MiB'],
      [batch({ idempotency_key: 'k' }), 'batch.idempotency_key'],
      [batch({ defaults: { run_at: '2031-01-01T00:00:00Z' } }), 'batch.defaults.run_at'],
      [batch({ tasks: [{ ...TASK, name: 'a', depends_on: ['a'] }] }), 'batch.tasks[0].depends_on'],
    ]) {
      await expect(add('* * * * *', fields)).rejects.toThrow(complaint);
    }
    expect((await schedules.list({ limit: 9 })).items).toEqual([]);
    const prompt = 'a\0b\ud800';
    expect((await add('@daily', { task: { runner: 'a', prompt } })).task.prompt).toBe(prompt);
    await expect(add('@daily')).rejects.toMatchObject({ code: 'conflict' });
    await expect(schedules.get('a\0')).rejects.toMatchObject({ code: 'not_found' });
    expect(await database.read.all('SELECT 1 FROM tasks')).toEqual([]);
  });

  it('are limited in number, and listed in pages', async () => {
    const { add, schedules } = await openSchedules(kind);
    await Promise.all(Array.from({ length: SCHEDULE_LIMITS.schedules }, (_, n) => add('@daily', { name: `job-${n}` })));
    await expect(add('@daily')).rejects.toThrow('limit of 200');
    const names = new Set();
    for (let cursor: string | null | undefined; cursor !== null; ) {
      const page = await schedules.list({ limit: 1_000, cursor });
      for (const { name } of page.items) names.add(name);
      cursor = page.next_cursor;
    }
    expect(names.size).toBe(SCHEDULE_LIMITS.schedules);
    await schedules.remove('job-7', ADMIN);
    await add('@daily');
  });
});

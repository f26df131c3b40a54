import { expect, it } from 'vitest';
import { createRecords } from '../../hub/src/store/records.js';
import { summarize } from '../../hub/src/telemetry/summary.js';
import { systemClock } from '../../shared/src/clock.js';
import { describeStores } from '../support/index.js';
import { openRig } from './rig.js';

const HOUR_MS = 3_600_000;
const warned = (...codes: string[]) => ({ result: { warnings: codes.map((code) => ({ code, message: `${code}!` })) } });

describeStores('attention', (kind) => {
  async function openInbox(flags = {}) {
    const rig = await openRig(kind, flags);
    const records = createRecords(rig.database, rig.store, systemClock);
    const agent = await rig.connect('mini');
    return {
      ...rig,
      records,
      agent,
      async run(report = {}, fields = {}) {
        const id = await rig.submit({ command: 'work', max_retries: 0, ...fields });
        await agent.finish(await agent.start(), report);
        return id;
      },
      async find(filter) {
        const seqs = await records.search.find(filter, 1e9, 100);
        const found = await rig.store.tasks.getMany(seqs, { brief: true, maxBytes: 1e9 });
        return found.map(({ task }) => task.id).reverse();
      },
      reasons: async (id: string) => (await rig.task(id)).attention,
      review: (id: string, verdict, more = {}) => rig.store.tasks.review(id, { verdict, ...more }, 'lead'),
      dashboard: () => summarize(rig.store, records, HOUR_MS),
    };
  }
  const failed = (code: string) => ({ outcome: 'failed', failure: { code, message: `${code}!` } });

  it('names each task that needs a person, and no other', async () => {
    const { run, find, reasons, dashboard, submit, store } = await openInbox();
    const good = await run();
    const informed = await run(warned('cost_limit_not_enforced', 'base_replaced', 'of_a_newer_sidecar'));
    const doubted = await run(warned('no_changes', 'empty_folder', 'artifact_skipped', 'artifact_skipped'), {
      labels: { team: 'web' },
    });
    const partial = await run({ outcome: 'partial_pass', ...warned('checks_failed', 'tests_weakened') });
    const broken = await run(failed('invalid_output'));
    const dead = await run(failed('exit_code'));
    const dependent = await submit({ command: 'next', depends_on: [dead] });
    const cancelled = await submit({ command: 'never', delay: '1h' });
    await store.tasks.cancel(cancelled);

    const bad = [doubted, partial, broken, dead, dependent];
    expect(await Promise.all(bad.map(reasons))).toEqual([
      ['no_changes', 'artifact_skipped'],
      ['partial_pass', 'tests_weakened'],
      ['failed'],
      ['dead_letter'],
      ['dependency_failed'],
    ]);
    expect(await find({ attention: true })).toEqual(bad);
    expect(await find({ attention: false })).toEqual([good, informed, cancelled]);
    expect(await find({ attention: true, status: ['completed', 'failed'] })).toEqual([doubted, broken]);
    expect(await find({ attention: true, label: ['team:web'] })).toEqual([doubted]);
    expect(await find({ attention: true, id: dead.slice(-6) })).toEqual([dead]);
    expect((await dashboard()).attention).toMatchObject({ total: 5, tasks: 5 });
  });

  it('has none for a task that a person cancelled, whatever an earlier attempt said', async () => {
    const { run, reasons, store } = await openInbox();
    const id = await run({ ...failed('exit_code'), ...warned('no_changes') }, { max_retries: 1 });
    expect(await reasons(id)).toEqual([]);
    expect((await store.tasks.cancel(id)).attention).toEqual([]);
  });

  it("counts a batch's, in its summary and its webhook", async () => {
    const webhooks = [{ url: 'http://127.0.0.1:9/', secret: `whsec_${'a'.repeat(32)}`, events: ['batch.ended'] }];
    const { store, agent, pass, reasons, review, database } = await openInbox({ webhooks });
    const tasks = [{ command: 'good' }, { command: 'idle' }, { command: 'late', delay: '2h' }];
    const { receipt } = await store.batches.submit({ tasks, timeout: '1h' }, 'tester');
    await agent.finish(await agent.start());
    await agent.finish(await agent.start(), warned('no_changes'));
    await pass('1h');
    expect(await Promise.all(receipt.task_ids.map(reasons))).toEqual([[], ['no_changes'], ['batch_timeout']]);
    expect((await store.tasks.get(receipt.task_ids[2])).failure.message).toMatch(
      /1h again\. If the task needs longer, submit/,
    );
    const [{ payload }] = await database.read.all('SELECT payload FROM outbox');
    expect(JSON.parse(payload).data).toMatchObject({ status: 'ended', attention: 2 });
    await review(receipt.task_ids[1], 'accepted');
    expect(await store.batches.get(receipt.id)).toMatchObject({ status: 'ended', attention: 1 });
    await store.tasks.retry(receipt.task_ids[2]);
    expect(await store.batches.get(receipt.id)).toMatchObject({ status: 'running', attention: 0 });
  });

  it('is cleared by a verdict, which a later one replaces and new work voids', async () => {
    const { run, review, find, events, store, agent, task, time } = await openInbox();
    const id = await run({ outcome: 'partial_pass', result: { output: 'kept' } });
    const at = new Date(time.now).toISOString();
    expect(await review(id, 'accepted', { note: 'fine\0' })).toMatchObject({
      status: 'partial_pass',
      attention: [],
      review: { verdict: 'accepted', note: 'fine\0', by: 'lead', at, generation: 1 },
    });
    expect(await find({ attention: true })).toEqual([]);
    expect(await review(id, 'rejected')).toMatchObject({
      review: { verdict: 'rejected', note: null },
      result: { output: 'kept' },
    });
    expect((await events(id)).filter(({ type }) => type === 'reviewed')).toMatchObject([
      { verdict: 'accepted', by: 'lead', note: 'fine\0' },
      { verdict: 'rejected', by: 'lead' },
    ]);

    expect((await store.tasks.retry(id)).review).toBeNull();
    await expect(review(id, 'accepted')).rejects.toMatchObject({ code: 'conflict' });
    await agent.finish(await agent.start(), warned('tests_weakened'));
    await expect(review(id, 'accepted', { generation: 1 })).rejects.toThrow('whose latest is 2');
    expect(await task(id)).toMatchObject({ attention: ['tests_weakened'], review: null });
  });

  it('lets go of a dead letter that has a verdict: no issue, no bulk retry, and it expires', async () => {
    const { run, review, issues, sweep, pass, store, records, time, dashboard } = await openInbox();
    const [rejected, open, broken] = [
      await run(failed('exit_code')),
      await run(failed('exit_code')),
      await run(failed('invalid_output')),
    ];
    await pass('2h');
    await review(rejected, 'rejected');
    await sweep();
    expect(await issues()).toMatchObject([{ condition: 'dead_letter', details: { count: 1 } }]);
    expect(await records.search.deadLetterGroups(0, 10)).toMatchObject([{ count: 1 }]);

    const expire = async (cutoff: number) =>
      store.tasks.forget((await records.expiry.nextTasks(0, cutoff)).seqs, cutoff);
    expect(await expire(time.now - HOUR_MS)).toBe(1);
    await expect(store.tasks.get(broken)).rejects.toMatchObject({ code: 'not_found' });
    expect((await dashboard()).attention.tasks).toBe(1);
    expect(await store.tasks.retryMany([1], {}, ['dead_letter'])).toEqual({
      queued: [],
      refused: [],
      passedOver: [rejected],
    });
    expect(await expire(time.now + 1)).toBe(1);
    await expect(store.tasks.get(rejected)).rejects.toMatchObject({ code: 'not_found' });

    await review(open, 'accepted');
    await sweep();
    expect(await issues()).toEqual([]);
  });

  it('counts unavailable runners, circuits that have not recovered, and machines that went away', async () => {
    const { connect, disconnect, submit, pass, store, dashboard } = await openInbox({ circuit_threshold: 1 });
    const missing = { name: 'codex', available: false, reason: 'not installed' };
    const box = await connect('box', { runners: [{ name: 'claude' }, missing] });
    await disconnect(await connect('gone', { runners: [missing] }));
    await disconnect(await connect('retired'));
    await store.fleet.control('retired', 'drain');
    const id = await submit({ runner: 'claude', prompt: 'work' });
    await box.fail('provider_error');
    await store.tasks.cancel(id);
    const expected = {
      total: 3,
      tasks: 0,
      batches_at_cap: 0,
      unavailable_runners: 1,
      open_circuits: 1,
      offline_agents: 1,
    };
    expect((await dashboard()).attention).toEqual(expected);
    await pass('10m');
    expect(await dashboard()).toMatchObject({ attention: expected, open_circuits: [{ state: 'half_open' }] });
  });

  it('says what waits longest of the tasks that could run, and names what a dependent waits for', async () => {
    const { submit, pass, task, dashboard, time } = await openInbox();
    const tomorrow = await submit({ name: 'build', runner: 'none', prompt: 'later', delay: '1d' });
    const unnamed = await submit({ runner: 'none', prompt: 'later', delay: '2d' });
    const dependent = await submit({ command: 'next', depends_on: [tomorrow, unnamed] });
    expect((await task(dependent)).waiting.message).toBe(
      `Waiting for "build", task ${unnamed.slice(-8)}, which it depends on`,
    );
    expect((await dashboard()).oldest_waiting).toBeNull();
    const since = new Date(time.now).toISOString();
    const ready = await submit({ runner: 'none', prompt: 'now' });
    await pass('25h');
    expect(await dashboard()).toMatchObject({ oldest_waiting: { id: ready }, oldest_waiting_since: since });
  });
});

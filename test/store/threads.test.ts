import { Readable } from 'node:stream';
import { expect, it } from 'vitest';
import { TOP_OF_LIST } from '../../hub/src/store/queue/review-list.js';
import { LIMITS } from '../../shared/src/limits.js';
import { describeStores } from '../support/index.js';
import { failed, NEW, openWorkRig, TASK, usage } from './work-rig.js';

const changed = (files: number) => ({
  result: { base_commit: 'a'.repeat(40), changes: { files, insertions: 1, deletions: 0, paths: [] } },
  usage: usage(1, 1),
});
const DAY_MS = 86_400_000;

describeStores('threads and the review list', (kind) => {
  async function openDesk() {
    const rig = await openWorkRig(kind);
    const agent = await rig.connect('mini', NEW);
    const idsOf = async (seqs) =>
      (await rig.store.tasks.getMany(seqs, { brief: true, maxBytes: 1e9 })).map(({ task }) => task.id);
    const finish = async (report = changed(1)) => agent.finish(await agent.start(), report);
    return {
      ...rig,
      finish,
      idsOf,
      async run(fields = {}, report = changed(1)) {
        const id = await rig.submit({ ...TASK, max_retries: 0, ...fields });
        await finish(report);
        return id;
      },
      async listed(filter = {}) {
        return idsOf((await rig.records.toReview.find(filter, TOP_OF_LIST, 100, () => false)).map(({ seq }) => seq));
      },
      review: (id: string, verdict) => rig.store.tasks.review(id, { verdict }, 'lead'),
      verdicts: (...ids: string[]) => Promise.all(ids.map(async (id) => (await rig.task(id)).review?.verdict)),
    };
  }

  it('lists what needs attention, then the work with no verdict, and goes on from any place', async () => {
    const { run, listed, review, records, idsOf, store } = await openDesk();
    const dead = await run({}, failed('exit_code'));
    const patched = await run();
    await run({}, changed(0));
    await run({ workspace: undefined }, {});
    const answered = await run({ workspace: undefined }, { result: { session_id: 's' } });
    const partial = await run({}, { ...changed(1), outcome: 'partial_pass' });
    await review(await run(), 'accepted');

    const all = [partial, dead, answered, patched];
    expect(await listed()).toEqual(all);
    expect(await listed({ status: ['dead_letter'] })).toEqual([dead]);
    expect(await listed({ attention: false })).toEqual([answered, patched]);
    let place = TOP_OF_LIST;
    for (const id of all) {
      [place] = await records.toReview.find({}, place, 1, () => false);
      expect(await idsOf([place.seq])).toEqual([id]);
    }
    await store.tasks.retry(dead);
    await review(patched, 'rejected');
    expect(await listed()).toEqual([partial, answered]);
  });

  it('lists a thread by its last step, and by the one before if that was cancelled', async () => {
    const { run, listed, submit, finish, store } = await openDesk();
    const first = await run({}, failed('exit_code'));
    const second = await submit({ follow_up_of: first });
    expect(await listed()).toEqual([]);
    await finish();
    expect(await listed()).toEqual([second]);
    expect(await listed({ status: ['dead_letter'] })).toEqual([first]);
    await store.tasks.cancel(await submit({ follow_up_of: second, delay: '1h' }));
    expect(await listed()).toEqual([second]);
  });

  it('does not let a follow-up that never ran stand for the failure before it', async () => {
    const { listed, submit, finish, review, verdicts } = await openDesk();
    const first = await submit({ ...TASK, max_retries: 0 });
    const second = await submit({ follow_up_of: first });
    await finish(failed('exit_code'));
    expect(await listed()).toEqual([second, first]);
    await review(second, 'accepted');
    expect(await verdicts(first)).toEqual([undefined]);
  });

  it("gives a step's verdict to those before it, until one has its own", async () => {
    const { run, listed, review, verdicts, task, store } = await openDesk();
    const first = await run();
    await review(first, 'accepted');
    const second = await run({ follow_up_of: first }, { ...changed(1), outcome: 'partial_pass' });
    const third = await run({ follow_up_of: second });
    const wasted = async () => (await store.fleet.overview()).meta.totals.wastedUsd;

    await review(third, 'rejected');
    expect(await verdicts(first, second, third)).toEqual(['accepted', 'rejected', 'rejected']);
    expect(await task(second)).toMatchObject({ attention: [], review: { through: third } });
    expect([await listed(), await wasted()]).toEqual([[], 2]);
    await review(third, 'accepted');
    expect([await verdicts(second), await wasted()]).toEqual([['accepted'], 0]);
  });

  it('does not reject a step that another follow-up still builds on', async () => {
    const { run, listed, review, verdicts } = await openDesk();
    const first = await run();
    const [left, right] = [await run({ follow_up_of: first }), await run({ follow_up_of: first })];
    expect(await listed()).toEqual([right, left]);
    await review(left, 'rejected');
    expect([await verdicts(first), await listed()]).toEqual([[undefined], [right]]);
    await review(right, 'rejected');
    expect(await verdicts(first)).toEqual(['rejected']);
  });

  it('gives no verdict to a result that came after the follow-up had run', async () => {
    const { run, listed, review, store, finish, pass } = await openDesk();
    const first = await run({}, failed('exit_code'));
    const second = await run({ follow_up_of: first });
    await pass('1m');
    await store.tasks.retry(first);
    await finish();
    expect(await listed()).toEqual([second, first]);
    await review(second, 'accepted');
    expect(await listed()).toEqual([first]);
  });

  it("shows a thread under its first task's batch, and leaves the batch as it was", async () => {
    const { run, listed, finish, store, records, idsOf, task } = await openDesk();
    const { receipt } = await store.batches.submit({ timeout: '1h', tasks: [TASK, TASK] }, 'tester');
    const [first, other] = receipt.task_ids;
    await finish();
    await finish();
    const before = await store.batches.get(receipt.id);
    await run();
    const second = await run({ follow_up_of: first });
    const third = await run({ follow_up_of: second });

    const batch_id = receipt.id;
    const find = async (filter, limit = 9) => idsOf(await records.search.find({ batch_id, ...filter }, 1e9, limit));
    expect(await listed({ batch_id })).toEqual([third, other]);
    expect(await find({})).toEqual([other, first]);
    expect(await find({ with_follow_ups: true })).toEqual([third, second, other, first]);
    expect(await find({ with_follow_ups: true }, 1)).toEqual([third]);
    expect(await idsOf(await records.search.thread((await store.tasks.locate(second)).seq))).toEqual([
      first,
      second,
      third,
    ]);
    expect([(await task(third)).batch_id, await store.batches.get(batch_id)]).toEqual([null, before]);
  });

  it('finds a task by its whole name, as it was written', async () => {
    const { submit, records, idsOf } = await openDesk();
    const names = ['dates', 'Dates', 'dates 2', 'd_tes', '100% "é\\'];
    const ids = [];
    for (const name of names) ids.push(await submit({ command: 'true', name }));
    for (const [index, name] of names.entries()) {
      expect(await idsOf(await records.search.find({ name }, 1e9, 9))).toEqual([ids[index]]);
    }
  });

  it('keeps local changes once, for as long as a task names them', async () => {
    const { submit, records, storedBytes, store, time } = await openDesk();
    const send = (text: string, declared = 0) =>
      records.localChanges.save(declared, Readable.from([Buffer.from(text)]));
    const naming = (bundle: string) => ({
      ...TASK,
      local_changes: { bundle, base_commit: 'a'.repeat(40), commit: 'b'.repeat(40) },
    });
    const [{ sha256 }] = await Promise.all([send('used'), send('used'), send('spare')]);
    const id = await submit(naming(sha256));
    await expect(submit(naming('0'.repeat(64)))).rejects.toThrow('no such bundle');
    await expect(store.batches.submit({ tasks: [naming('0'.repeat(64))] }, 'tester')).rejects.toThrow('no such bundle');
    await expect(send('', LIMITS.localChangesBytes + 1)).rejects.toThrow('past the limit of 48 MiB');
    expect((await store.tasks.get(id)).waiting.message).toContain('(local_changes)');

    const trim = async (cutoff: number) => {
      while (await records.localChanges.trim(cutoff));
      return storedBytes();
    };
    expect(await trim(time.now)).toEqual(['spare', 'used']);
    expect(await trim(time.now + DAY_MS)).toEqual(['used']);
    await store.tasks.cancel(id);
    await store.tasks.forget([(await store.tasks.locate(id)).seq], time.now + 1);
    expect(await trim(time.now + DAY_MS)).toEqual([]);
  });

  it('says why no sidecar would take a task, and stores nothing', async () => {
    const { store } = await openDesk();
    expect(await store.tasks.preview(TASK, 'tester')).toBeNull();
    expect((await store.tasks.preview({ ...TASK, runner: 'x' }, 'tester')).message).toContain('offers the runner "x"');
    await expect(store.tasks.preview({ ...TASK, catch_up: true }, 'tester')).rejects.toThrow('needs "follow_up_of"');
    expect((await store.fleet.overview()).meta.lastTaskSeq).toBe(0);
  });
});

import { expect, it, vi } from 'vitest';
import { PAST_THE_END } from '../../hub/src/store/db/page.js';
import { TaskSearch } from '../../hub/src/store/queue/task-search.js';
import { systemClock } from '../../shared/src/clock.js';
import { describeStores } from '../support/index.js';
import { openRig } from './rig.js';

const FILLER = 1_500;

describeStores('a search', (kind) => {
  /** Its oldest tasks are the rare ones. */
  async function searchRig() {
    const rig = await openRig(kind);
    const agent = await rig.connect('rare', { allow_commands: false, runners: [{ name: 'spare' }] });
    const ran = await rig.submit({ runner: 'absent', fallback: 'spare' });
    await agent.finish(await agent.start());
    const waiting = await rig.submit({ runner: ['absent', 'asked'] });
    const { receipt } = await rig.store.batches.submit({ tasks: Array(FILLER).fill({ command: 'true' }) }, 'tester');
    const search = new TaskSearch(rig.database, systemClock);
    const find = (filter, before = PAST_THE_END, limit = 2_000) => search.find(filter, before, limit);
    return { rig, find, ids: [ran, waiting, ...receipt.task_ids], batchId: receipt.id };
  }

  it('by sidecar, runner or short id reads only a few tasks', async () => {
    const { rig, find, ids } = await searchRig();
    await rig.sweep();
    const reads = vi.spyOn(rig.database.read, 'all');
    for (const [filter, seqs] of [
      [{ agent: 'rare' }, [1]],
      [{ runner: 'spare' }, [1]],
      [{ runner: 'absent' }, [2]],
      [{ runner: 'asked' }, [2]],
      [{ agent: 'nobody' }, []],
      [{ id: ids[0].slice(-8).toUpperCase() }, [1]],
    ]) {
      reads.mockClear();
      expect(await find(filter)).toEqual(seqs);
      const windows = reads.mock.calls.filter(([query]) => query.includes('AS terms'));
      expect(windows.map(([, window]) => window.length <= 64)).toEqual(seqs.map(() => true));
    }
  });

  it('pages through a common runner with no gap', async () => {
    const { find } = await searchRig();
    const found: number[] = [];
    for (let page = [PAST_THE_END]; page.length > 0; found.push(...page)) {
      page = await find({ runner: 'shell' }, page.at(-1), 97);
    }
    expect(found).toEqual(Array.from({ length: FILLER }, (_, n) => FILLER + 2 - n));
  });

  it('finds any part of an id, whether the sweep has indexed its task or not', async () => {
    const { rig, find, ids } = await searchRig();
    await rig.sweep();
    ids.push(await rig.submit({ command: 'true' }));
    for (const id of [ids[700], ids.at(-1)]) {
      for (const [start, end] of [
        [0, 8],
        [0, 13],
        [19, 33],
        [24, 36],
        ...[24, 25, 26, 27, 28].map((at) => [at, at + 8]),
      ]) {
        const part = id.slice(start, end);
        const seqs = ids.flatMap((each, index) => (each.includes(part) ? [index + 1] : [])).reverse();
        expect(await find({ id: part }), part).toEqual(seqs);
      }
    }
  });

  it('leaves nothing in its indexes once the tasks are forgotten', async () => {
    const { rig, ids, batchId } = await searchRig();
    ids.push(await rig.submit({ command: 'true', depends_on: ids.slice(2, 200) }));
    await rig.sweep();
    await rig.store.tasks.cancel(ids[1]);
    await rig.store.batches.cancel(batchId);
    await rig.sweep();
    const count = async (table) => (await rig.database.read.all(`SELECT count(*) AS n FROM ${table}`))[0].n;
    const counts = () => Promise.all(['short_ids', 'task_marks', 'waits'].map(count));
    expect(Math.min(...(await counts()))).toBeGreaterThan(0);
    const seqs = ids.map((_, index) => index + 1);
    expect(await rig.store.tasks.forget(seqs.slice(1), PAST_THE_END)).toBe(ids.length - 1);
    expect(await new TaskSearch(rig.database, systemClock).find({ agent: 'rare' }, PAST_THE_END, 5)).toEqual([1]);
    await rig.store.tasks.forget([1], PAST_THE_END);
    expect(await counts()).toEqual([0, 0, 0]);
  });
});

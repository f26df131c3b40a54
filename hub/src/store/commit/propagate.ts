import { passOnEnd } from '../../core/dependencies.js';
import type { TaskRecord } from '../../core/model.js';
import type { UnitOfWork } from './unit-of-work.js';
import { recallWaits } from './waits.js';

/** Counted in dependents told. What is left over stays due, and the sweep goes on with it. */
const WORK_PER_COMMIT = 1_000;
const WORK_PER_QUERY = 5;

export const DEPENDENTS_QUERY =
  'SELECT task_seq FROM dependencies WHERE needed_seq = ? AND task_seq > ? ORDER BY task_seq LIMIT ?';

interface News {
  ended: TaskRecord;
  dependentSeq: number;
}

/** Takes the next dependents to be told, of as many ended tasks as `work` allows. */
async function takeNews({ change, sql }: UnitOfWork, work: number): Promise<{ news: News[]; left: number }> {
  const news: News[] = [];
  let left = work;
  for (const ended of change.toPropagate) {
    if (left <= 0) break;
    const rows = await sql.all<{ task_seq: number }>(DEPENDENTS_QUERY, ended.seq, ended.state.notifiedUpTo ?? 0, left);
    for (const row of rows) news.push({ ended, dependentSeq: row.task_seq });
    const isDone = rows.length < left;
    ended.state.notifiedUpTo = isDone ? undefined : rows.at(-1)?.task_seq;
    change.writes.tasks.add(ended);
    if (isDone) {
      ended.dueAt = null;
      change.toPropagate.delete(ended);
    }
    left -= rows.length + WORK_PER_QUERY;
  }
  return { news, left };
}

async function tell(unit: UnitOfWork, news: readonly News[]): Promise<void> {
  const { change } = unit;
  const endsByDependent = new Map<number, TaskRecord[]>();
  for (const { ended, dependentSeq } of news) {
    const ends = endsByDependent.get(dependentSeq);
    if (ends) ends.push(ended);
    else endsByDependent.set(dependentSeq, [ended]);
  }
  for (const dependent of await unit.loadTasks([...endsByDependent.keys()])) {
    const ends = endsByDependent.get(dependent.seq) as TaskRecord[];
    const seqs = ends.map(({ seq }) => seq);
    if (dependent.state.moreWaits) await recallWaits(unit, dependent, seqs);
    for (const ended of ends) passOnEnd(change, dependent, ended);
  }
}

/** Tells dependents how the tasks that they wait for ended. A dependent that this cancels joins the list. */
export async function propagateEnds(unit: UnitOfWork): Promise<void> {
  const { change } = unit;
  await unit.flush();
  for (let work = WORK_PER_COMMIT; work > 0 && change.toPropagate.size > 0; ) {
    const { news, left } = await takeNews(unit, work);
    await tell(unit, news);
    work = left;
  }
  if (change.toPropagate.size > 0) change.sweepBy(change.now);
}

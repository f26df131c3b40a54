import { passOnEnd } from '../../core/dependencies.js';
import type { UnitOfWork } from './unit-of-work.js';

/** Counted in dependents told. What is left over stays due, and the sweep goes on with it. */
const WORK_PER_COMMIT = 1_000;
const WORK_PER_QUERY = 5;

export const DEPENDENTS_QUERY =
  'SELECT task_seq FROM dependencies WHERE needed_seq = ? AND task_seq > ? ORDER BY task_seq LIMIT ?';

/** Tells dependents how the tasks that they wait for ended. A dependent that this cancels joins the list. */
export async function propagateEnds(unit: UnitOfWork): Promise<void> {
  const { change, sql } = unit;
  await unit.flush();
  let left = WORK_PER_COMMIT;
  for (const ended of change.toPropagate) {
    if (left <= 0) break;
    const rows = await sql.all<{ task_seq: number }>(DEPENDENTS_QUERY, ended.seq, ended.state.notifiedUpTo ?? 0, left);
    const seqs = rows.map((row) => row.task_seq);
    for (const dependent of await unit.loadTasks(seqs)) passOnEnd(change, dependent, ended);
    const isDone = seqs.length < left;
    ended.state.notifiedUpTo = isDone ? undefined : seqs.at(-1);
    change.writes.tasks.add(ended);
    if (isDone) {
      ended.dueAt = null;
      change.toPropagate.delete(ended);
    }
    left -= seqs.length + WORK_PER_QUERY;
  }
  if (change.toPropagate.size > 0) change.sweepBy(change.now);
}

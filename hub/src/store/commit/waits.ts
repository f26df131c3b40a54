// A join is written again each time that a dependency ends. So that this costs a wide one no more than a narrow one, its
// row lists only a few of the tasks that it waits for, and the table `waits` has the rest. The rules see only that list,
// so the store first brings back into it whatever they will ask about.
import type { Change } from '../../core/change.js';
import type { TaskRecord } from '../../core/model.js';
import { NAMES_SHOWN } from '../../core/waiting.js';
import type { Sql, SqlParam, SqlValue } from '../db/sql.js';

const WAITS_LISTED = 32;

interface Unit {
  change: Change;
  sql: Sql;
}

/** Shortens the long lists, and returns the rows for what they lost. It comes before the tasks are encoded. */
export function spillWaits(tasks: Iterable<TaskRecord>): SqlValue[][] {
  const rows: SqlValue[][] = [];
  for (const { seq, state } of tasks) {
    if (!state.waitsFor || state.waitsFor.length <= 2 * WAITS_LISTED) continue;
    const spilled = state.waitsFor.splice(WAITS_LISTED);
    state.moreWaits = (state.moreWaits ?? 0) + spilled.length;
    for (const needed of spilled) rows.push([seq, needed]);
  }
  return rows;
}

async function recall(
  { change, sql }: Unit,
  task: TaskRecord,
  condition: string,
  ...params: SqlParam[]
): Promise<void> {
  const { state } = task;
  if (!state.moreWaits) return;
  const statement = `DELETE FROM waits WHERE task_seq = ? ${condition} RETURNING needed_seq`;
  const rows = await sql.all<{ needed_seq: number }>(statement, task.seq, ...params);
  if (rows.length === 0) return;
  const recalled = rows.map((row) => row.needed_seq).sort((first, second) => first - second);
  state.waitsFor = [...(state.waitsFor ?? []), ...recalled];
  state.moreWaits = state.moreWaits - rows.length || undefined;
  change.writes.tasks.add(task);
}

/** Lists those of `endedSeqs` that the task waits for, and enough others that their ends do not empty the list. */
export async function recallWaits(unit: Unit, task: TaskRecord, endedSeqs: readonly number[]): Promise<void> {
  await recall(unit, task, 'AND needed_seq = ANY(?)', endedSeqs);
  const ended = new Set(endedSeqs);
  const others = task.state.waitsFor?.filter((seq) => !ended.has(seq)) ?? [];
  if (others.length >= NAMES_SHOWN) return;
  const first = 'AND needed_seq IN (SELECT needed_seq FROM waits WHERE task_seq = ? ORDER BY needed_seq LIMIT ?)';
  await recall(unit, task, first, task.seq, WAITS_LISTED);
}

/** The list stays whole until the next flush. */
export function recallAllWaits(unit: Unit, task: TaskRecord): Promise<void> {
  return recall(unit, task, '');
}

import type { ReviewInput } from '../../../../shared/src/attention.js';
import { reviewTask } from '../../core/attention.js';
import type { AttemptRecord, TaskRecord } from '../../core/model.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';

export async function storeVerdict(unit: UnitOfWork, task: TaskRecord, input: ReviewInput, by: string): Promise<void> {
  const { change, sql } = unit;
  await unit.flush();
  const rows = await sql.all<{ state: string }>('SELECT state FROM attempts WHERE task_seq = ?', task.seq);
  // An attempt that was revived has a row while it is open.
  const closed = rows.map(({ state }): AttemptRecord => JSON.parse(state)).filter(({ outcome }) => outcome);
  // Not through `change.writes`, which would replace each attempt's result too.
  const update = 'UPDATE attempts SET state = ? WHERE task_seq = ? AND generation = ?';
  for (const attempt of reviewTask(change, task, closed, input, by)) {
    await sql.run(update, JSON.stringify(attempt), task.seq, attempt.generation);
  }
}

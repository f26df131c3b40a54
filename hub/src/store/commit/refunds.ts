import { hasReachedCap } from '../../core/cap.js';
import { readyIfDue } from '../../core/transitions.js';
import type { UnitOfWork } from './unit-of-work.js';

const WAKE_HELD = `UPDATE tasks SET due_at = ?
  WHERE seq >= ? AND seq < ? AND status = 'queued' AND state LIKE '%"awaitsBudget":true%'`;

/** The tasks that a cap held back fall due, so the sweep makes them ready, a few hundred at a time. */
export async function wakeRefunded(unit: UnitOfWork): Promise<void> {
  const { change, sql } = unit;
  // One may have reached its cap again in this same commit.
  const batches = [...change.refunded].filter((batch) => !hasReachedCap(batch));
  change.refunded.clear();
  // A row that is loaded would be written again without its new time.
  for (const task of change.tasks.values()) if (task.state.awaitsBudget) readyIfDue(change, task);
  await unit.flush();
  for (const { firstSeq, state } of batches) await sql.run(WAKE_HELD, change.now, firstSeq, firstSeq + state.total);
  change.sweepBy(change.now);
}

import type { ScheduleRun } from '../../../../../shared/src/schedule.js';
import type { TaskStatus } from '../../../../../shared/src/statuses.js';
import type { BatchRecord } from '../../../core/model.js';
import { type BatchRow, decodeBatch } from '../../commit/rows.js';
import { BATCHES_QUERY } from '../../commit/unit-of-work.js';
import type { Sql } from '../../db/sql.js';

type Submitted = Pick<ScheduleRun, 'task_id' | 'batch_id'> & Partial<Pick<ScheduleRun, 'status'>>;

const STATUSES_QUERY = 'SELECT id, status FROM task_ids JOIN tasks ON seq = task_seq WHERE task_id = ANY(?)';

function batchStatus({ finishedAt, state }: BatchRecord): TaskStatus {
  if (finishedAt === null) return 'running';
  return state.counts.completed === state.total ? 'completed' : 'failed';
}

/** Looks up what the runs submitted, and returns a function that gives each its present status. */
export async function loadStatuses(
  sql: Pick<Sql, 'all'>,
  runs: readonly Submitted[],
): Promise<<Run extends Submitted>(run: Run) => Run & Pick<ScheduleRun, 'status'>> {
  const taskIds = runs.flatMap(({ task_id }) => task_id ?? []);
  const batchIds = runs.flatMap(({ batch_id }) => batch_id ?? []);
  const tasks = taskIds.length > 0 ? await sql.all<{ id: string; status: TaskStatus }>(STATUSES_QUERY, taskIds) : [];
  const batches = batchIds.length > 0 ? await sql.all<BatchRow>(BATCHES_QUERY, batchIds) : [];
  const statuses = new Map<string | null, TaskStatus>(tasks.map(({ id, status }) => [id, status]));
  for (const row of batches) statuses.set(row.id, batchStatus(decodeBatch(row)));
  return (run) => ({ ...run, status: statuses.get(run.task_id ?? run.batch_id) ?? run.status ?? null });
}

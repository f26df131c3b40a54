import type { TaskSpec } from '../../../../shared/src/task-spec.js';
import { idempotencyHash, labelKey } from '../keys.js';
import type { Sql } from '../sql.js';
import { deleteArtifacts } from './artifacts.js';

const BY_TASK_SEQ = ['specs', 'attempts', 'events', 'logs', 'log_chunks'];
const BY_TASK_ID = ['runtime_events', 'friction_events'];

/** These tables have no index on the task, so its spec says where its rows are. */
async function purgeLookups(sql: Sql, seq: number, spec: TaskSpec): Promise<void> {
  const labels = Object.entries(spec.labels ?? {}).map(([name, value]) => labelKey(name, value));
  if (labels.length > 0) await sql.run('DELETE FROM labels WHERE label = ANY(?) AND task_seq = ?', labels, seq);
  if (spec.idempotency_key !== undefined) {
    const hash = idempotencyHash('task', spec.idempotency_key);
    await sql.run('DELETE FROM idempotency_keys WHERE key_hash = ? AND seq = ?', hash, seq);
  }
  const needed = [...(spec.depends_on ?? []), ...(spec.follow_up_of === undefined ? [] : [spec.follow_up_of])];
  if (needed.length > 0) {
    await sql.run(
      'DELETE FROM dependencies WHERE needed_seq IN (SELECT seq FROM tasks WHERE id = ANY(?)) AND task_seq = ?',
      needed,
      seq,
    );
  }
}

/** Deletes tasks and all that hangs on them. The caller has checked that they may go, and keeps the counts. */
export async function purgeTasks(sql: Sql, seqs: readonly number[]): Promise<void> {
  const specs = await sql.all<{ task_seq: number; spec: string }>(
    'SELECT task_seq, spec FROM specs WHERE task_seq = ANY(?)',
    seqs,
  );
  for (const { task_seq, spec } of specs) await purgeLookups(sql, task_seq, JSON.parse(spec));
  await sql.run('DELETE FROM dependencies WHERE needed_seq = ANY(?)', seqs);
  await deleteArtifacts(sql, 'task_seq = ANY(?)', seqs);
  for (const table of BY_TASK_SEQ) await sql.run(`DELETE FROM ${table} WHERE task_seq = ANY(?)`, seqs);
  const tasks = await sql.all<{ id: string }>('DELETE FROM tasks WHERE seq = ANY(?) RETURNING id', seqs);
  const ids = tasks.map(({ id }) => id);
  for (const table of BY_TASK_ID) await sql.run(`DELETE FROM ${table} WHERE task_id = ANY(?)`, ids);
}

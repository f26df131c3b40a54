import { linkedTasks } from '../../../../shared/src/chains.js';
import type { TaskSpec } from '../../../../shared/src/task-spec.js';
import type { TaskState } from '../../core/model.js';
import { parseSpec } from '../../memory/packed-json.js';
import { type EventRunRow, withoutTasks } from '../commit/event-rows.js';
import type { Sql } from '../db/sql.js';
import { deleteArtifacts } from '../outputs/artifacts.js';
import { idempotencyHash, labelKeysOf } from './keys.js';

const BY_TASK_SEQ = [
  'specs',
  'attempts',
  'checkpoints',
  'logs',
  'log_chunks',
  'follow_ups',
  'messages',
  'search_entries',
  'recalls',
];
const BY_TASK_ID = ['task_ids', 'runtime_events', 'friction_events'];

export async function purgeLabels(sql: Sql, seq: number, spec: TaskSpec): Promise<void> {
  const labels = labelKeysOf(spec);
  if (labels.length > 0) await sql.run('DELETE FROM labels WHERE label = ANY(?) AND task_seq = ?', labels, seq);
}

/** These tables have no index on the task, so its spec says where its rows are. */
async function purgeLookups(sql: Sql, seq: number, spec: TaskSpec): Promise<void> {
  await purgeLabels(sql, seq, spec);
  if (spec.idempotency_key !== undefined) {
    const hash = idempotencyHash('task', spec.idempotency_key);
    await sql.run('DELETE FROM idempotency_keys WHERE key_hash = ? AND seq = ?', hash, seq);
  }
  const needed = linkedTasks(spec);
  if (needed.length > 0) {
    await sql.run(
      'DELETE FROM dependencies WHERE needed_seq IN (SELECT task_seq FROM task_ids WHERE task_id = ANY(?)) AND task_seq = ?',
      needed,
      seq,
    );
  }
}

async function purgeEvents(sql: Sql, rowIds: ReadonlySet<number>, taskIds: ReadonlySet<string>): Promise<void> {
  const emptied: number[] = [];
  for (const row of await sql.all<EventRunRow>('SELECT id, at, bodies FROM events WHERE id = ANY(?)', [...rowIds])) {
    const bodies = withoutTasks(row, taskIds);
    if (bodies === undefined) emptied.push(row.id);
    else await sql.run('UPDATE events SET bodies = ? WHERE id = ?', bodies, row.id);
  }
  await sql.run('DELETE FROM events WHERE id = ANY(?)', emptied);
}

/** Deletes tasks and all that hangs on them. The caller has checked that they may go, and keeps the counts. */
export async function purgeTasks(sql: Sql, seqs: readonly number[]): Promise<void> {
  const specs = await sql.all<{ task_seq: number; spec: string }>(
    'SELECT task_seq, spec FROM specs WHERE task_seq = ANY(?)',
    seqs,
  );
  for (const { task_seq, spec } of specs) await purgeLookups(sql, task_seq, parseSpec(spec));
  await sql.run('DELETE FROM dependencies WHERE needed_seq = ANY(?)', seqs);
  await deleteArtifacts(sql, 'task_seq = ANY(?)', seqs);
  for (const table of BY_TASK_SEQ) await sql.run(`DELETE FROM ${table} WHERE task_seq = ANY(?)`, seqs);
  const tasks = await sql.all<{ id: string; state: string }>(
    'DELETE FROM tasks WHERE seq = ANY(?) RETURNING id, state',
    seqs,
  );
  const ids = tasks.map(({ id }) => id);
  await purgeEvents(sql, new Set(tasks.flatMap(({ state }) => (JSON.parse(state) as TaskState).history)), new Set(ids));
  for (const table of BY_TASK_ID) await sql.run(`DELETE FROM ${table} WHERE task_id = ANY(?)`, ids);
}

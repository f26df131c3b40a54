import type { TaskStatus } from '../../../../shared/src/statuses.js';
import { isOpenDeadLetter } from '../../core/attention.js';
import type { BatchRecord } from '../../core/model.js';
import type { Database, Sql } from '../db/sql.js';
import { deleteArtifacts } from '../outputs/artifacts.js';
import { clearSome } from './reservations.js';

/** Tables whose times rise with their ids, and what else must hold for an old row to go. */
const JOURNALS = {
  events: { time: 'at', removable: 'of_tasks = 0' },
  runtime_events: {
    time: 'at',
    removable: '(SELECT task_seq FROM task_ids WHERE task_ids.task_id = runtime_events.task_id) IS NULL',
  },
  friction_events: {
    time: 'at',
    removable: '(SELECT task_seq FROM task_ids WHERE task_ids.task_id = friction_events.task_id) IS NULL',
  },
  artifacts: { time: 'created_at', removable: 'sha256 IS NULL' },
} as const;
export type Journal = keyof typeof JOURNALS;

const ROWS_IN_STEP = 500;
const TASKS_IN_STEP = 100;
const BYTES_IN_STEP = 16 * 1024 * 1024;

/**
 * Finds and removes what is past its time, one small step for each call. A step that takes `after` resolves to where
 * the next begins, or to nothing when it has reached rows that are too young.
 */
export class ExpiryRecords {
  constructor(private readonly database: Database) {}

  /** Tasks that are old enough to go. The store still keeps those that something needs. */
  async nextTasks(after: number, cutoff: number): Promise<{ seqs: number[]; next: number } | undefined> {
    const rows = await this.database.read.all<{
      seq: number;
      status: TaskStatus;
      attention: string | null;
      created_at: number;
      finished_at: number | null;
    }>(
      'SELECT seq, status, attention, created_at, finished_at FROM tasks WHERE seq > ? ORDER BY seq LIMIT ?',
      after,
      TASKS_IN_STEP,
    );
    const last = rows.findLast(({ created_at }) => created_at < cutoff);
    if (!last) return undefined;
    const ended = rows.filter((row) => !isOpenDeadLetter(row) && (row.finished_at ?? cutoff) < cutoff);
    const seqs: number[] = [];
    let room = BYTES_IN_STEP;
    for (const { seq, bytes } of await this.sizes(ended.map((row) => row.seq))) {
      seqs.push(seq);
      room -= bytes;
      if (room <= 0) return { seqs, next: seq };
    }
    return { seqs, next: last.seq };
  }

  async trimBatches(after: number, cutoff: number): Promise<number | undefined> {
    const [row] = await this.database.read.all<{ first_seq: number; finished_at: number | null; state: string }>(
      'SELECT first_seq, finished_at, state FROM batches WHERE first_seq > ? ORDER BY first_seq LIMIT 1',
      after,
    );
    if (!row) return undefined;
    const { createdAt, total } = JSON.parse(row.state) as BatchRecord['state'];
    if (createdAt >= cutoff) return undefined;
    if ((row.finished_at ?? cutoff) >= cutoff) return row.first_seq;
    const left = await this.database.read.all(
      'SELECT seq FROM tasks WHERE seq >= ? AND seq < ? LIMIT 1',
      row.first_seq,
      row.first_seq + total,
    );
    if (left.length === 0) await this.database.write((sql) => deleteBatch(sql, row.first_seq));
    return row.first_seq;
  }

  /** The rows that it passes over belong to a task, and go with it. */
  async trimJournal(table: Journal, after: number, cutoff: number): Promise<number | undefined> {
    const { time, removable } = JOURNALS[table];
    const rows = await this.database.read.all<{ id: number; at: number; removable: number }>(
      `SELECT id, ${time} AS at, CASE WHEN ${removable} THEN 1 ELSE 0 END AS removable FROM ${table}
       WHERE id > ? ORDER BY id LIMIT ?`,
      after,
      ROWS_IN_STEP,
    );
    const young = rows.findIndex(({ at }) => at >= cutoff);
    const old = young < 0 ? rows : rows.slice(0, young);
    const ids = old.filter((row) => row.removable).map(({ id }) => id);
    const [first] = ids;
    if (first === undefined) return old.at(-1)?.id;
    if (table === 'artifacts') {
      // One may hold 64 MiB, which is enough for a step.
      await this.database.write((sql) => deleteArtifacts(sql, `id = ? AND ${removable}`, first));
      return first;
    }
    await this.database.write((sql) => sql.run(`DELETE FROM ${table} WHERE id = ANY(?)`, ids));
    return old.at(-1)?.id;
  }

  /** Resolves to whether it found any. */
  async trimByTime(table: 'waste' | 'activity', cutoff: number): Promise<boolean> {
    const rows = await this.database.read.all<{ at: number }>(
      `SELECT at FROM ${table} WHERE at < ? ORDER BY at LIMIT ?`,
      cutoff,
      ROWS_IN_STEP,
    );
    const last = rows.at(-1);
    if (last) await this.database.write((sql) => sql.run(`DELETE FROM ${table} WHERE at <= ?`, last.at));
    return last !== undefined;
  }

  /** Removes old messages for addresses that are no longer in the settings. Resolves to whether it found any. */
  async trimOutbox(urls: readonly string[], cutoff: number): Promise<boolean> {
    const rows = await this.database.read.all<{ id: number; url: string; created_at: number }>(
      'SELECT id, url, created_at FROM outbox ORDER BY id LIMIT ?',
      ROWS_IN_STEP,
    );
    const ids = rows.filter((row) => row.created_at < cutoff && !urls.includes(row.url)).map(({ id }) => id);
    if (ids.length > 0) await this.database.write((sql) => sql.run('DELETE FROM outbox WHERE id = ANY(?)', ids));
    return ids.length > 0;
  }

  /** Removes what a batch that was last worked on before `cutoff` had stored ahead. Resolves to whether it found any. */
  async trimReservations(cutoff: number): Promise<boolean> {
    const query = 'SELECT first_seq FROM reservations WHERE at < ? LIMIT 1';
    const [row] = await this.database.read.all<{ first_seq: number }>(query, cutoff);
    if (row) await clearSome(this.database, row.first_seq);
    return row !== undefined;
  }

  /** The bytes that hang on each task. A spec counts several times, as it is read and may list thousands of rows. */
  private async sizes(seqs: readonly number[]): Promise<{ seq: number; bytes: number }[]> {
    if (seqs.length === 0) return [];
    return this.database.read.all(
      `SELECT seq,
         COALESCE((SELECT 4 * octet_length(spec) FROM specs WHERE task_seq = tasks.seq), 0) +
         COALESCE((SELECT SUM(octet_length(result)) FROM attempts WHERE task_seq = tasks.seq), 0) +
         COALESCE((SELECT SUM(size_bytes) FROM logs WHERE task_seq = tasks.seq), 0) +
         COALESCE((SELECT SUM(size_bytes) FROM artifacts WHERE task_seq = tasks.seq), 0) AS bytes
       FROM tasks WHERE seq = ANY(?) ORDER BY seq`,
      seqs,
    );
  }
}

async function deleteBatch(sql: Sql, firstSeq: number): Promise<void> {
  await sql.run(
    'DELETE FROM idempotency_keys WHERE key_hash = (SELECT key_hash FROM batch_receipts WHERE first_seq = ?)',
    firstSeq,
  );
  await sql.run('DELETE FROM batch_receipts WHERE first_seq = ?', firstSeq);
  await sql.run('DELETE FROM batches WHERE first_seq = ?', firstSeq);
}

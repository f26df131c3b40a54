// How large stored things are, so that room can be made before they are read. Both databases know a value's length
// without reading it.
import type { AttemptId } from '../../core/model.js';
import type { Sql } from '../db/sql.js';

/** The first few of some rows, and their bytes together. */
export interface Fitting {
  keys: number[];
  bytes: number;
}

const RECORD_BYTES = 'octet_length(terms) + octet_length(tasks.state)';
const SPEC_BYTES = 'COALESCE((SELECT octet_length(spec) FROM specs WHERE task_seq = seq), 0)';
const RESULT_BYTES =
  'COALESCE((SELECT octet_length(result) FROM attempts WHERE task_seq = seq AND generation = result_generation), 0)';
const TASK_BYTES = `${RECORD_BYTES} + ${SPEC_BYTES} + ${RESULT_BYTES}`;
const SEQ_OF_ID = '(SELECT task_seq FROM task_ids WHERE task_id = ?)';

/** One at least, however large. */
export function fitting(sizes: Iterable<readonly [key: number, bytes: number]>, maxBytes: number): Fitting {
  const fit: Fitting = { keys: [], bytes: 0 };
  for (const [key, bytes] of sizes) {
    if (fit.keys.length > 0 && fit.bytes + bytes > maxBytes) break;
    fit.keys.push(key);
    fit.bytes += bytes;
  }
  return fit;
}

export class SizeRecords {
  constructor(private readonly sql: Pick<Sql, 'all'>) {}

  /** With its spec and its result. */
  ofTask(id: string): Promise<number> {
    return this.total(`SELECT ${TASK_BYTES} AS bytes FROM tasks WHERE seq = ${SEQ_OF_ID}`, id);
  }

  /** The same for each of `seqs`, in that order. One that is gone has no bytes. */
  async ofTasks(seqs: readonly number[]): Promise<[seq: number, bytes: number][]> {
    if (seqs.length === 0) return [];
    const query = `SELECT seq, ${TASK_BYTES} AS bytes FROM tasks WHERE seq = ANY(?)`;
    const rows = await this.sql.all<{ seq: number; bytes: number }>(query, seqs);
    const sizes = new Map(rows.map(({ seq, bytes }) => [seq, bytes]));
    return seqs.map((seq) => [seq, sizes.get(seq) ?? 0]);
  }

  ofMessages(id: string): Promise<number> {
    return this.total(`SELECT SUM(octet_length(body)) AS bytes FROM messages WHERE task_seq = ${SEQ_OF_ID}`, id);
  }

  /** What the rules load of these tasks. */
  ofRecords(ids: readonly string[]): Promise<number> {
    const query = `SELECT SUM(${RECORD_BYTES}) AS bytes FROM task_ids JOIN tasks ON seq = task_seq WHERE task_id = ANY(?)`;
    return this.total(query, ids);
  }

  /** The same for the tasks of a batch. */
  ofBatch(id: string, total: number): Promise<number> {
    const first = '(SELECT first_seq FROM batches WHERE id = ?)';
    const query = `SELECT SUM(${RECORD_BYTES}) AS bytes FROM tasks WHERE seq >= ${first} AND seq < ${first} + ?`;
    return this.total(query, id, id, total);
  }

  /** By generation, from the one after `after`, with their results and checkpoints. */
  async ofAttempts(id: string, after: number, count: number): Promise<[generation: number, bytes: number][]> {
    const within = `task_seq = ${SEQ_OF_ID} AND generation > ? AND generation <= ?`;
    const range = [id, after, after + count];
    const rows = await this.sql.all<{ generation: number; bytes: number }>(
      `SELECT generation, octet_length(state) + COALESCE(octet_length(result), 0) AS bytes FROM attempts WHERE ${within}
       UNION ALL SELECT generation, octet_length(manifest) FROM checkpoints WHERE ${within}`,
      ...range,
      ...range,
    );
    const sizes = new Map(Array.from({ length: count }, (_, index) => [after + 1 + index, 0]));
    for (const { generation, bytes } of rows) sizes.set(generation, (sizes.get(generation) ?? 0) + bytes);
    return [...sizes];
  }

  /** An attempt's manifests, and its result with its task's spec. */
  async ofWork({ taskSeq, generation }: AttemptId): Promise<{ manifests: number; bodies: number }> {
    const ofAttempt = 'WHERE task_seq = seq AND generation = ?';
    const [row] = await this.sql.all<{ manifests: number | null; bodies: number }>(
      `SELECT (SELECT SUM(octet_length(manifest)) FROM checkpoints ${ofAttempt}) AS manifests,
         ${SPEC_BYTES} + COALESCE((SELECT octet_length(result) FROM attempts ${ofAttempt}), 0) AS bodies
       FROM tasks WHERE seq = ?`,
      generation,
      generation,
      taskSeq,
    );
    return { manifests: Number(row?.manifests ?? 0), bodies: row?.bodies ?? 0 };
  }

  /** Of the task's largest manifest. */
  ofCheckpoint(id: string): Promise<number> {
    return this.total(`SELECT MAX(octet_length(manifest)) AS bytes FROM checkpoints WHERE task_seq = ${SEQ_OF_ID}`, id);
  }

  ofFleet(): Promise<number> {
    return this.total('SELECT SUM(octet_length(state)) AS bytes FROM agents');
  }

  private async total(...query: Parameters<Sql['all']>): Promise<number> {
    const [row] = await this.sql.all<{ bytes: number | null }>(...query);
    return Number(row?.bytes ?? 0);
  }
}

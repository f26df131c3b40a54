import { LIMITS } from '../../../../shared/src/limits.js';
import type { Sql } from '../db/sql.js';

const WAS_CANCELLED_FOR_ONE = `(SELECT 1 FROM tasks WHERE tasks.seq = task_seq
  AND status = 'cancelled' AND failure_code = 'dependency_failed' AND attention IS NOT NULL) = 1`;
const QUERY = `WITH RECURSIVE cancelled (seq) AS (
    SELECT task_seq FROM dependencies WHERE needed_seq = ANY(?) AND ${WAS_CANCELLED_FOR_ONE}
    UNION
    SELECT task_seq FROM cancelled JOIN dependencies ON needed_seq = cancelled.seq WHERE ${WAS_CANCELLED_FOR_ONE}
  ) SELECT seq FROM cancelled ORDER BY seq LIMIT ?`;

/**
 * The tasks that the hub cancelled for a dependency, that have no verdict, and that build on one of `seqs`, directly or
 * through each other. They come oldest first, so each is after those that it needs, even in a list that is cut.
 */
export async function cancelledDependents(sql: Pick<Sql, 'all'>, seqs: readonly number[]): Promise<number[]> {
  const rows = await sql.all<{ seq: number }>(QUERY, seqs, LIMITS.batchDependencies);
  return rows.map(({ seq }) => seq);
}

import { LIMITS } from '../../../../shared/src/limits.js';
import type { Sql } from '../db/sql.js';

function queryFor(evenWithVerdict: boolean): string {
  const wasCancelledForOne = `(SELECT 1 FROM tasks WHERE tasks.seq = task_seq AND status = 'cancelled'
    AND failure_code = 'dependency_failed' ${evenWithVerdict ? '' : 'AND attention IS NOT NULL'}) = 1`;
  return `WITH RECURSIVE cancelled (seq) AS (
    SELECT task_seq FROM dependencies WHERE needed_seq = ANY(?) AND ${wasCancelledForOne}
    UNION
    SELECT task_seq FROM cancelled JOIN dependencies ON needed_seq = cancelled.seq WHERE ${wasCancelledForOne}
  ) SELECT seq FROM cancelled ORDER BY seq LIMIT ?`;
}

/**
 * The tasks that the hub cancelled for a dependency and that build on one of `seqs`, directly or
 * through each other. They come oldest first, so each is after those that it needs, even in a list that is cut.
 */
export async function cancelledDependents(
  sql: Pick<Sql, 'all'>,
  seqs: readonly number[],
  evenWithVerdict = false,
): Promise<number[]> {
  const rows = await sql.all<{ seq: number }>(queryFor(evenWithVerdict), seqs, LIMITS.batchDependencies);
  return rows.map(({ seq }) => seq);
}

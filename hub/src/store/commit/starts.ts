import { PATCH_ARTIFACT } from '../../../../shared/src/statuses.js';
import { chooseStart, type Earlier } from '../../core/lineage.js';
import type { AttemptId, Start } from '../../core/model.js';
import { PAST_THE_END } from '../db/page.js';
import type { Sql } from '../db/sql.js';

const ATTEMPTS_SEARCHED = 2_000;

type Reader = Pick<Sql, 'all'>;

/** Closed attempts, newest first. */
async function earlierAttempts(sql: Reader, taskSeq: number, before: number): Promise<Earlier[]> {
  if (before === 1) return [];
  const rows = await sql.all<{ state: string; has_result: number; patches: number }>(
    `SELECT state, CASE WHEN result IS NULL THEN 0 ELSE 1 END AS has_result, (
       SELECT COUNT(*) FROM artifacts WHERE task_seq = attempts.task_seq AND generation = attempts.generation
       AND name = ? AND sha256 IS NOT NULL
     ) AS patches FROM attempts WHERE task_seq = ? AND generation < ? ORDER BY generation DESC LIMIT ?`,
    PATCH_ARTIFACT,
    taskSeq,
    before,
    ATTEMPTS_SEARCHED,
  );
  return rows.map((row) => ({
    attempt: JSON.parse(row.state),
    hasPatch: row.patches > 0,
    hasResult: row.has_result > 0,
  }));
}

async function attemptsOfFollowed(sql: Reader, id: string | undefined): Promise<Earlier[]> {
  if (id === undefined) return [];
  const [row] = await sql.all<{ task_seq: number }>('SELECT task_seq FROM task_ids WHERE task_id = ?', id);
  return row ? earlierAttempts(sql, row.task_seq, PAST_THE_END) : [];
}

/** Loads what the rule of `lineage.ts` asks for, and applies it. */
export async function findStart(sql: Reader, attempt: AttemptId, followUpOf: string | undefined): Promise<Start> {
  const [own, ofFollowed] = await Promise.all([
    earlierAttempts(sql, attempt.taskSeq, attempt.generation),
    attemptsOfFollowed(sql, followUpOf),
  ]);
  return chooseStart(own, ofFollowed);
}

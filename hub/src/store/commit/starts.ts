import { workSources } from '../../../../shared/src/chains.js';
import { LIMITS } from '../../../../shared/src/limits.js';
import { PATCH_ARTIFACT } from '../../../../shared/src/statuses.js';
import type { TaskSpec } from '../../../../shared/src/task-spec.js';
import { chooseStart, type Earlier, finalWork, type Heir } from '../../core/lineage.js';
import type { AttemptId, Start } from '../../core/model.js';
import { PAST_THE_END } from '../db/page.js';
import type { Sql } from '../db/sql.js';

const ATTEMPTS_SEARCHED = 2_000;
const TASKS_SEARCHED = 2 * LIMITS.startsFrom;

type Reader = Pick<Sql, 'all'>;

/** Closed attempts, newest first. */
async function earlierAttempts(sql: Reader, taskSeq: number, before: number): Promise<Earlier[]> {
  if (before === 1) return [];
  const rows = await sql.all<{ state: string; has_result: number; patches: number; manifest: string | null }>(
    `SELECT state, CASE WHEN result IS NULL THEN 0 ELSE 1 END AS has_result, (
       SELECT COUNT(*) FROM artifacts WHERE task_seq = attempts.task_seq AND generation = attempts.generation
       AND name = ? AND sha256 IS NOT NULL AND NOT EXISTS (
         SELECT 1 FROM checkpoints WHERE task_seq = attempts.task_seq AND generation = attempts.generation
       )
     ) AS patches, (
       SELECT manifest FROM checkpoints WHERE task_seq = attempts.task_seq AND generation = attempts.generation
       AND is_late = 0
     ) AS manifest FROM attempts WHERE task_seq = ? AND generation < ? ORDER BY generation DESC LIMIT ?`,
    PATCH_ARTIFACT,
    taskSeq,
    before,
    ATTEMPTS_SEARCHED,
  );
  return rows.map((row) => {
    const checkpoint: Earlier['checkpoint'] = row.manifest === null ? undefined : JSON.parse(row.manifest);
    const hasPatch = row.patches > 0 || Boolean(checkpoint?.work);
    return { attempt: JSON.parse(row.state), hasPatch, hasResult: row.has_result > 0, checkpoint };
  });
}

async function attemptsOf(sql: Reader, id: string): Promise<Earlier[]> {
  const [row] = await sql.all<{ task_seq: number }>('SELECT task_seq FROM task_ids WHERE task_id = ?', id);
  return row ? earlierAttempts(sql, row.task_seq, PAST_THE_END) : [];
}

async function sourcesOf(sql: Reader, id: string): Promise<string[]> {
  const query = 'SELECT spec FROM task_ids JOIN specs USING (task_seq) WHERE task_id = ?';
  const [row] = await sql.all<{ spec: string }>(query, id);
  return row ? workSources(JSON.parse(row.spec)) : [];
}

/** The attempts of each source, by its id. One that ended before it saved anything stands for its own sources. */
async function findSources(sql: Reader, spec: TaskSpec): Promise<Map<string, Earlier[]>> {
  const found = new Map<string, Earlier[]>();
  const ids = new Set(workSources(spec));
  for (const id of ids) {
    if (found.size >= TASKS_SEARCHED) break;
    const attempts = await attemptsOf(sql, id);
    found.set(id, attempts);
    if (!finalWork(attempts)) for (const source of await sourcesOf(sql, id)) ids.add(source);
  }
  return found;
}

/** Loads what the rule of `lineage.ts` asks for, and applies it. */
export async function findStart(sql: Reader, attempt: AttemptId, heir: Heir, spec: TaskSpec): Promise<Start> {
  const [own, sources] = await Promise.all([
    earlierAttempts(sql, attempt.taskSeq, attempt.generation),
    findSources(sql, spec),
  ]);
  const followed = (spec.follow_up_of !== undefined && sources.get(spec.follow_up_of)) || [];
  return chooseStart(heir, { own, followed, sources: [...sources.values()] });
}

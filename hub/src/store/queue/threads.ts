// A task and its follow-ups. A task may have several, so a thread is a tree. Each walk stops at `LIMITS.threadSteps`.
import { LIMITS } from '../../../../shared/src/limits.js';
import type { Start, WorkId } from '../../core/model.js';
import type { Sql } from '../db/sql.js';
import type { Range } from './search-indexes.js';

type Reader = Pick<Sql, 'all'>;

export interface FollowUp {
  task_seq: number;
  followed_seq: number;
}

export const FOLLOW_UPS_QUERY = 'SELECT task_seq, followed_seq FROM follow_ups WHERE followed_seq = ANY(?) LIMIT ?';
const OF_RANGE =
  'SELECT task_seq FROM follow_ups WHERE followed_seq >= ? AND followed_seq < ? AND task_seq + 0 >= ? LIMIT ?';

/** The direct ones. */
export function followUpsOf(sql: Reader, seqs: readonly number[]): Promise<FollowUp[]> {
  return sql.all<FollowUp>(FOLLOW_UPS_QUERY, seqs, LIMITS.batchTasks);
}

/** Nearest first. */
export async function earlierSteps(sql: Reader, seq: number, most: number = LIMITS.threadSteps): Promise<number[]> {
  const steps: number[] = [];
  while (steps.length < most) {
    const query = 'SELECT followed_seq FROM follow_ups WHERE task_seq = ?';
    const [row] = await sql.all<Pick<FollowUp, 'followed_seq'>>(query, steps.at(-1) ?? seq);
    if (!row) break;
    steps.push(row.followed_seq);
  }
  return steps;
}

/** `seqs`, and all that follow them, directly or not. */
export async function withLaterSteps(sql: Reader, seqs: readonly number[]): Promise<number[]> {
  const found = [...seqs];
  let level = seqs;
  for (let depth = 0; level.length > 0 && depth < LIMITS.threadSteps && found.length < LIMITS.batchTasks; depth++) {
    level = (await followUpsOf(sql, level)).map(({ task_seq }) => task_seq);
    found.push(...level);
  }
  return found;
}

/** The steps of a batch's threads that were submitted after it. */
export async function stepsAfterBatch(sql: Reader, { low, high }: Range): Promise<number[]> {
  const rows = await sql.all<Pick<FollowUp, 'task_seq'>>(OF_RANGE, low, high, high, LIMITS.batchTasks);
  return withLaterSteps(
    sql,
    rows.map(({ task_seq }) => task_seq),
  );
}

/** Oldest first. */
export async function threadOf(sql: Reader, seq: number): Promise<number[]> {
  const steps = [...(await earlierSteps(sql, seq)), ...(await withLaterSteps(sql, [seq]))];
  return steps.sort((first, second) => first - second);
}

/** The work that an attempt of `seq` really holds. A follow-up that began a thread has the earlier work only in the user's local changes. */
export async function mergedSources(sql: Reader, seq: number, { from, merged = [] }: Start): Promise<WorkId[]> {
  const holdsFrom = from && (from.taskSeq === seq || (await earlierSteps(sql, seq, 1)).length > 0);
  return holdsFrom ? [from, ...merged] : merged;
}

import type { Sql } from '../../db/sql.js';
import type { FollowUp } from '../threads.js';

/** Of a thread, counted from its end. */
const STEPS_RECALLED = 10;

/**
 * A follow-up often corrects the step before it, so a thread is recalled as one result. For each of `accepted` that no other
 * of them follows, this gives the steps that lead to it, oldest first.
 */
export async function acceptedThreads(
  sql: Pick<Sql, 'all'>,
  accepted: readonly number[],
): Promise<Map<number, number[]>> {
  const followed = new Map<number, number>();
  let level = accepted;
  for (let depth = 1; depth < STEPS_RECALLED && level.length > 0; depth++) {
    const rows = await sql.all<FollowUp>(
      'SELECT task_seq, followed_seq FROM follow_ups WHERE task_seq = ANY(?)',
      level,
    );
    for (const { task_seq, followed_seq } of rows) followed.set(task_seq, followed_seq);
    level = rows.map(({ followed_seq }) => followed_seq).filter((seq) => !followed.has(seq));
  }
  const stepsTo = (last: number): number[] => {
    const steps = [last];
    for (
      let step = followed.get(last);
      step !== undefined && steps.length < STEPS_RECALLED;
      step = followed.get(step)
    ) {
      steps.unshift(step);
    }
    return steps;
  };
  const overtaken = new Set(followed.values());
  return new Map(accepted.filter((seq) => !overtaken.has(seq)).map((seq) => [seq, stepsTo(seq)]));
}

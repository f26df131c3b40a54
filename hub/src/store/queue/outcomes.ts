// What the money bought, of late or in one batch.
import type { Batch } from '../../../../shared/src/batch.js';
import type { Outcomes, RecentOutcomes } from '../../../../shared/src/outcomes.js';
import { isoTime } from '../../core/views.js';
import type { Database } from '../db/sql.js';
import { Turns } from '../db/turns.js';
import { type Step, sumOutcomes } from './outcome-sums.js';
import { stepsAfterBatch } from './threads.js';

const WINDOW_MS = 30 * 86_400_000;
/** Every open dashboard asks once a second, so the work must not grow with the store. */
const MOST_RECENT_STEPS = 10_000;

const STEPS = `SELECT seq, id, judged_at, judged,
  (SELECT followed_seq FROM follow_ups WHERE task_seq = seq) AS followed_seq FROM tasks`;
export const RECENT_STEPS_QUERY = `${STEPS} WHERE judged_at >= ? ORDER BY judged_at DESC LIMIT ?`;
// These two test `judged`, which has no index that could draw the planner away from the key.
export const STEPS_IN_RANGE_QUERY = `${STEPS} WHERE seq >= ? AND seq < ? AND judged IS NOT NULL`;
const LISTED_STEPS_QUERY = `${STEPS} WHERE seq = ANY(?) AND judged IS NOT NULL`;

interface StepRow {
  seq: number;
  id: string;
  judged_at: number;
  judged: string;
  followed_seq: number | null;
}

function stepOf({ seq, id, judged, followed_seq }: StepRow): Step {
  return Object.assign(JSON.parse(judged), { seq, id, followedSeq: followed_seq });
}

export class OutcomeRecords {
  /** One sum's rows are in memory at a time, however many people ask. */
  private readonly turns = new Turns();

  constructor(private readonly read: Database['read']) {}

  recent(now: number): Promise<RecentOutcomes> {
    return this.turns.take(async () => {
      const rows = await this.read.all<StepRow>(RECENT_STEPS_QUERY, now - WINDOW_MS, MOST_RECENT_STEPS + 1);
      const [firstLeftOut] = rows.splice(MOST_RECENT_STEPS);
      return {
        ...sumOutcomes(rows.map(stepOf)),
        since: isoTime(firstLeftOut?.judged_at ?? now - WINDOW_MS),
        truncated: firstLeftOut !== undefined,
      };
    });
  }

  /** Of its own tasks, and of the follow-ups that they have had since. */
  ofBatch({ id, total }: Pick<Batch, 'id' | 'total'>): Promise<Outcomes> {
    return this.turns.take(async () => {
      const [batch] = await this.read.all<{ first_seq: number }>('SELECT first_seq FROM batches WHERE id = ?', id);
      if (!batch) return sumOutcomes([]);
      const range = { low: batch.first_seq, high: batch.first_seq + total };
      const own = await this.read.all<StepRow>(STEPS_IN_RANGE_QUERY, range.low, range.high);
      const laterSeqs = await stepsAfterBatch(this.read, range);
      const later = laterSeqs.length > 0 ? await this.read.all<StepRow>(LISTED_STEPS_QUERY, laterSeqs) : [];
      return sumOutcomes([...own, ...later].map(stepOf));
    });
  }
}

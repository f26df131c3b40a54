// What a person has yet to look at: the tasks that need attention, and then the work that has no verdict.
import { LIMITS } from '../../../../shared/src/limits.js';
import type { TaskFilter } from '../../../../shared/src/queries.js';
import { PAST_THE_END } from '../db/page.js';
import type { Database } from '../db/sql.js';
import type { SearchFilter } from './search-indexes.js';
import type { Clause, TaskSearch } from './task-search.js';
import { followUpsOf } from './threads.js';

/** A place in the list: its part, and a seq in that part. */
export interface ReviewPlace {
  needsAttention: boolean;
  seq: number;
}

export const TOP_OF_LIST: ReviewPlace = { needsAttention: true, seq: PAST_THE_END };
const LEAST_READ = 64;
/** It is listed, or will be when it ends. One that ended without having run shows nothing of the earlier work. */
const TAKES_OVER = `seq = ANY(?) AND ((status || '') IN ('queued', 'assigned', 'running')
  OR (agent IS NOT NULL AND ((attention || '') IS NOT NULL OR unreviewed + 0 = 1)))`;

export class ReviewList {
  constructor(
    private readonly database: Database,
    private readonly search: TaskSearch,
  ) {}

  /** Up to `limit` places after `after`. It gives up once `abandoned` says so. */
  async find(filter: TaskFilter, after: ReviewPlace, limit: number, abandoned: () => boolean): Promise<ReviewPlace[]> {
    const found: ReviewPlace[] = [];
    for (const needsAttention of after.needsAttention ? [true, false] : [false]) {
      if (filter.attention === !needsAttention) continue;
      const part = needsAttention ? { attention: true } : { attention: undefined, unreviewed: true };
      const wanted: SearchFilter = { ...filter, ...part, with_follow_ups: true };
      let before: number | undefined = needsAttention === after.needsAttention ? after.seq : PAST_THE_END;
      while (before !== undefined && found.length < limit && !abandoned()) {
        const size = Math.max(limit - found.length, LEAST_READ);
        const seqs = await this.search.find(wanted, before, size, abandoned);
        const superseded = await this.superseded(seqs, filter);
        found.push(...seqs.filter((seq) => !superseded.has(seq)).map((seq) => ({ needsAttention, seq })));
        before = seqs.at(size - 1);
      }
    }
    return found.slice(0, limit);
  }

  /** Those of `seqs` for which a later step stands. It must match the filter too, or the thread would not be listed at all. */
  private async superseded(seqs: readonly number[], filter: TaskFilter): Promise<Set<number>> {
    const superseded = new Set<number>();
    // From each step that was reached to the listed task that it stands for.
    let level = new Map(seqs.map((seq) => [seq, seq]));
    for (let depth = 0; level.size > 0 && depth < LIMITS.threadSteps; depth++) {
      const followUps = await followUpsOf(this.database.read, [...level.keys()]);
      if (followUps.length === 0) break;
      const origins = new Map(followUps.map((each) => [each.task_seq, level.get(each.followed_seq) as number]));
      const clause: Clause = [TAKES_OVER, [...origins.keys()]];
      const heirs = await this.search.matches(clause, filter);
      const ends = await this.endsOf(heirs.flatMap((seq) => [seq, origins.get(seq) as number]));
      for (const seq of heirs) {
        const origin = origins.get(seq) as number;
        // An earlier step that has been retried since has a result that no later step shows.
        if ((ends.get(seq) ?? Number.POSITIVE_INFINITY) >= (ends.get(origin) ?? 0)) superseded.add(origin);
      }
      level = new Map([...origins].filter(([, origin]) => !superseded.has(origin)));
    }
    return superseded;
  }

  private async endsOf(seqs: readonly number[]): Promise<Map<number, number | null>> {
    const query = 'SELECT seq, finished_at FROM tasks WHERE seq = ANY(?)';
    const rows = await this.database.read.all<{ seq: number; finished_at: number | null }>(query, seqs);
    return new Map(rows.map(({ seq, finished_at }) => [seq, finished_at]));
  }
}

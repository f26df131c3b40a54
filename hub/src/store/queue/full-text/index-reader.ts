// Reads the index in bounded pieces, and lets other work pass between them. The databases' own ranking is not used:
// the two differ, and each reads every match first.
import type { Clock } from '../../../../../shared/src/clock.js';
import { Pace } from '../../../memory/pace.js';
import { type Database, StoreUnavailable } from '../../db/sql.js';
import type { TermQuery } from '../../db/text-index.js';
import { type Entry, eraMark, eraOf, type Strengths, strengthsOf } from './entries.js';
import type { Indexer } from './indexer.js';

export interface Scored {
  seq: number;
  score: number;
}

const ENTRIES_AT_ONCE = 32;
const CATCH_UP_STEPS = 4;
/** More than those steps can read. */
const FAR_BEHIND_EVENTS = 4_096;

/** Newer first among equals. */
export function bestFirst(scored: readonly Scored[]): Scored[] {
  const rounded = scored.map(({ seq, score }) => ({ seq, score: Number(score.toFixed(3)) }));
  return rounded.sort((first, second) => second.score - first.score || second.seq - first.seq);
}

export class IndexReader {
  private readonly pace: Pace;

  constructor(
    private readonly database: Database,
    private readonly indexer: Indexer,
    clock: Clock,
  ) {
    this.pace = new Pace(clock);
  }

  /** The queue is busy then, and steps for each search would take the time that it is meant to keep. */
  async isFarBehind(): Promise<boolean> {
    return (await this.indexer.backlog()).unreadEvents > FAR_BEHIND_EVENTS;
  }

  /** Brings in what has just happened, and resolves to whether the index is whole. A full disk stops no search. */
  refresh(): Promise<boolean> {
    return this.indexer
      .catchUp(CATCH_UP_STEPS, () => this.pace.rest())
      .catch((error: unknown) => {
        if (error instanceof StoreUnavailable) return false;
        throw error;
      });
  }

  /**
   * The newest `limit` matches, newest first. Each statement covers one era, so its work does not grow with the store.
   * For a common word the first is enough, which covers the least.
   */
  async newest(query: TermQuery, limit: number): Promise<number[]> {
    const [span] = await this.database.read.all<{ first: number | null; last: number | null }>(
      'SELECT (SELECT min(task_seq) FROM search_entries) AS first, (SELECT max(task_seq) FROM search_entries) AS last',
    );
    if (!span?.first || !span.last) return [];
    const latest = eraOf('short', span.last);
    const lately = { any: [latest, Math.max(0, latest - 1)].map((era) => eraMark('short', era)) };
    const recent = await this.database.matchTerms({ all: [query, lately] }, limit);
    if (recent.length === limit || eraOf('short', span.first) >= latest - 1) return recent;
    const found: number[] = [];
    for (let era = eraOf('long', span.last); era >= eraOf('long', span.first) && found.length < limit; era--) {
      await this.pace.rest();
      found.push(...(await this.database.matchTerms({ all: [query, eraMark('long', era)] }, limit - found.length)));
    }
    return found;
  }

  /** By seq: how strongly each task has each of `terms`. */
  async strengths(seqs: readonly number[], terms: readonly string[]): Promise<Map<number, Strengths>> {
    const measure = strengthsOf(terms);
    const measured = new Map<number, Strengths>();
    for (let start = 0; start < seqs.length; start += ENTRIES_AT_ONCE) {
      if (start > 0) await this.pace.rest();
      const rows = await this.database.read.all<Entry & { seq: number }>(
        'SELECT task_seq AS seq, weights, terms FROM search_entries WHERE task_seq = ANY(?)',
        seqs.slice(start, start + ENTRIES_AT_ONCE),
      );
      for (const row of rows) measured.set(row.seq, measure(row));
    }
    return measured;
  }

  rest(): Promise<void> {
    return this.pace.rest();
  }
}

import type { Clock } from '../../../../../shared/src/clock.js';
import type { Database } from '../../db/sql.js';
import { IndexReader } from './index-reader.js';
import { Indexer } from './indexer.js';
import { RankedSearch } from './ranked-search.js';
import { Recalls } from './recalls.js';

/** The index of tasks' words, and its two uses. */
export interface FullText {
  indexer: Indexer;
  search: RankedSearch;
  recalls: Recalls;
}

export function createFullText(database: Database, clock: Clock): FullText {
  const indexer = new Indexer(database);
  const reader = new IndexReader(database, indexer, clock);
  return { indexer, search: new RankedSearch(database, reader), recalls: new Recalls(database, reader) };
}

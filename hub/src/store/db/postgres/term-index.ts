import type { Read } from '../sql.js';
import { spellQuery, type TermQuery } from '../text-index.js';

const TERMS_AS_VECTOR = "array_to_tsvector(string_to_array(terms, ' '))";

/** Every search reads the whole list of pending entries, so that is kept to 256 kB. */
export const TERM_INDEX = `
  CREATE INDEX search_terms ON search_entries USING gin (${TERMS_AS_VECTOR}) WITH (gin_pending_list_limit = 256);`;

/** GIN is read only through a bitmap, which the hub's other connections rule out. */
export const SEARCHER_SETTINGS = 'SET enable_seqscan = off; SET jit = off; SET max_parallel_workers_per_gather = 0';

/** Without `+ 0` the planner may walk the whole table from its newest row, in the hope of an early match. */
export function matchRead(query: TermQuery, limit: number): Read {
  const text = `SELECT task_seq AS seq FROM search_entries WHERE ${TERMS_AS_VECTOR} @@ ?::tsquery ORDER BY task_seq + 0 DESC LIMIT ?`;
  return [text, spellQuery(query, { quote: "'", and: '&', or: '|' }), limit];
}

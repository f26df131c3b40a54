import type { Read } from '../sql.js';
import { spellQuery, type TermQuery } from '../text-index.js';

/** FTS5 also makes tables whose names begin with this. */
export const TERM_TABLE = 'search_terms';

/** It holds no text and no positions, only which tasks have a term. */
export const TERM_INDEX = `
  CREATE VIRTUAL TABLE ${TERM_TABLE} USING fts5(
    terms, content = '', contentless_delete = 1, detail = none, tokenize = "ascii tokenchars '_'"
  );
  CREATE TRIGGER search_entry_added AFTER INSERT ON search_entries BEGIN
    INSERT INTO ${TERM_TABLE} (rowid, terms) VALUES (new.task_seq, new.terms);
  END;
  CREATE TRIGGER search_entry_removed AFTER DELETE ON search_entries BEGIN
    DELETE FROM ${TERM_TABLE} WHERE rowid = old.task_seq;
  END;`;

export function matchRead(query: TermQuery, limit: number): Read {
  const text = `SELECT rowid AS seq FROM ${TERM_TABLE} WHERE ${TERM_TABLE} MATCH ? ORDER BY rowid DESC LIMIT ?`;
  return [text, spellQuery(query, { quote: '"', and: 'AND', or: 'OR' }), limit];
}

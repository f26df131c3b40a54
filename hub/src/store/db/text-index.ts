// The full-text index. The hub cuts text into terms itself and writes them to `search_entries`, so that both databases
// find the same tasks. Each keeps its own kind of index on that table, and answers `Database.matchTerms` from it.

/** A term holds only letters, digits and `_`, so it is never syntax. No list is empty. */
export type TermQuery = string | { all: readonly TermQuery[] } | { any: readonly TermQuery[] };

export interface QuerySyntax {
  quote: string;
  and: string;
  or: string;
}

export function spellQuery(query: TermQuery, syntax: QuerySyntax): string {
  if (typeof query === 'string') return `${syntax.quote}${query}${syntax.quote}`;
  const [parts, operator] = 'all' in query ? [query.all, syntax.and] : [query.any, syntax.or];
  return `(${parts.map((part) => spellQuery(part, syntax)).join(` ${operator} `)})`;
}

/** A part of the second migration. */
export const searchTables = (integer: string, termIndex: string): string => `
  CREATE TABLE search_entries (
    task_seq ${integer} PRIMARY KEY, version TEXT NOT NULL, weights TEXT NOT NULL, terms TEXT NOT NULL
  );
  ${termIndex}

  -- Yet to be indexed: what the events after one id tell of, and the tasks before one seq, which are older than the index.
  CREATE TABLE search_progress (id ${integer} PRIMARY KEY, after_event ${integer} NOT NULL, before_seq ${integer} NOT NULL);
  INSERT INTO search_progress
  VALUES (1, (SELECT COALESCE(max(id), 0) FROM events), (SELECT COALESCE(max(seq) + 1, 0) FROM tasks));

  -- The earlier results that an attempt was given.
  CREATE TABLE recalls (
    task_seq ${integer} NOT NULL, generation ${integer} NOT NULL, results TEXT NOT NULL, PRIMARY KEY (task_seq, generation)
  );
`;

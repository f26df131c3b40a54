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

import { SEARCH_LIMITS } from '../src/search.js';
import type { SearchPage } from '../src/search-page.js';
import type { PageOptions } from './listing.js';

export interface SearchOptions extends Omit<PageOptions, 'limit'> {
  /** 20 by default, 50 at most. A page may be shorter; only a null `next_cursor` means the end. */
  limit?: number;
  /** Only this repository's tasks. */
  repo?: string;
}

/** Why a search may have missed a task. */
export function searchCaveats({ indexing, capped }: Pick<SearchPage, 'indexing' | 'capped'>): string[] {
  return [
    indexing && 'The index is still catching up, so some tasks may be missing.',
    capped && `Only the newest ${SEARCH_LIMITS.ranked} matches were ranked. Add a word to reach older ones.`,
  ].filter((caveat) => caveat !== false);
}

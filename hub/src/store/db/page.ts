import { invalidRequest } from '../../../../shared/src/problem.js';
import type { Page } from '../../../../shared/src/task.js';

/** Above every key, so a walk from the newest row can begin below it. */
export const PAST_THE_END = Number.MAX_SAFE_INTEGER;

export function numericCursor(cursor: string | undefined, start: number): number {
  if (cursor === undefined) return start;
  if (/^\d{1,15}$/.test(cursor)) return Number(cursor);
  throw invalidRequest([{ path: 'cursor', message: 'must be the next_cursor of an earlier page' }]);
}

/** Takes the rows of a query for `limit + 1`: the extra one shows that another page follows. */
export function pageOf<Row extends { id: number | string }, Item>(
  rows: readonly Row[],
  limit: number,
  view: (row: Row) => Item,
): Page<Item> {
  const shown = rows.slice(0, limit);
  return { items: shown.map(view), next_cursor: rows.length > limit ? String(shown.at(-1)?.id) : null };
}

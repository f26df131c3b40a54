import type { Command } from 'commander';
import { positiveInteger } from '../flag-values.js';
import { note, print, printJson } from './terminal.js';

export interface ListOptions {
  json?: boolean;
  limit?: number;
  all?: boolean;
}

export function addLimitFlags(command: Command): void {
  command.option('-n, --limit <n>', 'how many at most', positiveInteger, 50).option('-a, --all', 'no limit');
}

/** Prints a list, and says so when it is empty or was cut short. */
export async function printList<Item>(
  listing: { all(most?: number): Promise<Item[]> },
  options: ListOptions,
  view: (items: Item[]) => string[] | Promise<string[]>,
  whenEmpty: string,
): Promise<void> {
  const limit = options.all ? undefined : options.limit;
  const found = await listing.all(limit && limit + 1);
  const items = found.slice(0, limit);
  if (options.json) printJson(items);
  else if (items.length === 0) note(whenEmpty);
  else print(await view(items));
  if (found.length > items.length) note(`these are the newest ${items.length}; --all lists the rest`);
}

import { LIMITS } from '../src/limits.js';
import type { Page } from '../src/task.js';
import type { Connection } from './connection.js';

export interface PageOptions {
  /** 50 by default, 1,000 at most. A page may be shorter; only a null `next_cursor` means the end. */
  limit?: number;
  /** The `next_cursor` of the page before. */
  cursor?: string | null;
  signal?: AbortSignal;
}

const ITERATION_PAGE = 200;

/** A list on the hub. Nothing is fetched until it is iterated with `for await`, or one of its methods is called. */
export class Listing<Item> implements AsyncIterable<Item> {
  constructor(
    private readonly connection: Connection,
    private readonly path: string,
    private readonly filter: object = {},
  ) {}

  /** One page. */
  page({ signal, ...paging }: PageOptions = {}): Promise<Page<Item>> {
    return this.connection.json({ path: this.path, query: { ...this.filter, ...paging }, signal });
  }

  /** Every item, or the first `most` of them. */
  async all(most: number = Number.POSITIVE_INFINITY): Promise<Item[]> {
    const items: Item[] = [];
    let cursor: string | null | undefined;
    while (cursor !== null && items.length < most) {
      const page = await this.page({ cursor, limit: Math.min(most - items.length, LIMITS.pageItems) });
      items.push(...page.items);
      cursor = page.next_cursor ?? null;
    }
    return items;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Item, void> {
    let cursor: string | null | undefined;
    while (cursor !== null) {
      const page = await this.page({ cursor, limit: ITERATION_PAGE });
      yield* page.items;
      cursor = page.next_cursor ?? null;
    }
  }
}

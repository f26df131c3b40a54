import { type Clock, sleep } from '../../../shared/src/clock.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import { StoreUnavailable } from '../store/db/sql.js';
import { changesEntry, type Indexer } from '../store/queue/full-text/indexer.js';
import type { Store } from '../store/store.js';

/** The changes of this long share a step. A search does not wait for it, but takes a step itself. */
const GATHER_MS = 1_000;
/** In about a second, on all hubs together. That is 100 tasks. */
const BUSY_EVENTS = 400;
/** A busy hub rests this many times as long as a step took, and a quiet one just as long. */
const BUSY_REST_FACTOR = 200;
const REST_AFTER_FAULT_MS = 10_000;

/** Runs the search index's steps while there are any, and gives way to the queue. With none, it holds no timer. */
export class IndexKeeper {
  private readonly stopping = new AbortController();
  private unsubscribe?: () => void;
  private loop?: Promise<void>;
  private hasNews = false;
  private sample?: { at: number; lastEvent: number };
  private isBusy = false;
  private nextBusyStepAt = 0;

  constructor(
    private readonly store: Pick<Store, 'subscribe'>,
    private readonly indexer: Pick<Indexer, 'backlog' | 'step'>,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  start(): void {
    // Another hub's commit counts too, since that hub may die before its next step.
    this.unsubscribe = this.store.subscribe(({ remote, events }) => {
      if (!this.hasNews && (remote || events.some(({ type }) => changesEntry(type)))) this.wake();
    });
    this.wake();
  }

  async stop(): Promise<void> {
    this.unsubscribe?.();
    this.stopping.abort();
    await this.loop;
  }

  private wake(): void {
    this.hasNews = true;
    this.loop ??= this.run();
  }

  private async run(): Promise<void> {
    const { signal } = this.stopping;
    let restMs: number | undefined;
    do {
      await sleep(this.clock, restMs ?? GATHER_MS, signal);
      if (signal.aborted) break;
      this.hasNews = false;
      restMs = await this.work().catch((error: unknown) => {
        if (!(error instanceof StoreUnavailable)) this.logger.error({ err: error }, 'indexing for search failed');
        return REST_AFTER_FAULT_MS;
      });
    } while (restMs !== undefined || this.hasNews);
    this.loop = undefined;
  }

  /** Resolves to the rest before the next look, or to nothing if the index is whole. */
  private async work(): Promise<number | undefined> {
    const { lastEvent, isBehind } = await this.indexer.backlog();
    this.noteLoad(lastEvent);
    if (!isBehind) return undefined;
    const began = this.clock.monotonic();
    if (this.isBusy && began < this.nextBusyStepAt) return GATHER_MS;
    const hasMore = await this.indexer.step();
    const tookMs = this.clock.monotonic() - began;
    this.nextBusyStepAt = began + tookMs * BUSY_REST_FACTOR;
    return hasMore && !this.isBusy ? tookMs : GATHER_MS;
  }

  private noteLoad(lastEvent: number): void {
    const at = this.clock.monotonic();
    this.sample ??= { at, lastEvent };
    // After an idle time they have all come just now, so they are not divided by the time.
    const isBusy = lastEvent - this.sample.lastEvent > BUSY_EVENTS;
    if (!isBusy && at - this.sample.at < GATHER_MS) return;
    this.isBusy = isBusy;
    this.sample = { at, lastEvent };
  }
}

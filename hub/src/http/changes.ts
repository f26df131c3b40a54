import { type Clock, every, type Timer } from '../../../shared/src/clock.js';
import { StoreUnavailable } from '../store/db/sql.js';
import type { Commit, Store } from '../store/store.js';

/** The topic of every commit. The other topics are a task's id, and the type of an event that has no task. */
export const ANY_CHANGE = '*';

const POLL_MS = 1_000;
const LEAST_GAP_MS = 20;
/** Each watcher that wakes makes a query or two, so the more there are, the less often they all wake. */
const GAP_PER_WATCHER_MS = 2;

type Wake = () => void;

/** Tells waiting requests when to look again. Commits are the hint, and a poll makes up for a lost one. */
export class Changes {
  private readonly watchers = new Map<string, Set<Wake>>();
  private readonly unsubscribe: () => void;
  private readonly poll: Timer;
  private count = 0;
  private gap?: Timer;
  private owed?: 'any' | 'all';

  constructor(
    store: Store,
    private readonly clock: Clock,
  ) {
    this.unsubscribe = store.subscribe((commit) => this.notice(commit));
    this.poll = every(clock, POLL_MS, () => this.owe('all'));
  }

  stop(): void {
    this.unsubscribe();
    this.poll.cancel();
    this.gap?.cancel();
  }

  /**
   * Calls `look` now and after each change to `topic`, until it resolves to true or `signal` aborts. It sits out an
   * outage of the store.
   */
  async until(topic: string, signal: AbortSignal, look: () => Promise<boolean>): Promise<void> {
    let wake: Wake = () => {};
    const watcher = (): void => wake();
    const watchers = this.watchers.get(topic) ?? new Set();
    this.watchers.set(topic, watchers.add(watcher));
    this.count++;
    signal.addEventListener('abort', watcher);
    try {
      while (!signal.aborted) {
        // Made before the look, so that a change during it is not missed.
        const changed = new Promise<void>((resolve) => {
          wake = resolve;
        });
        const done = await look().catch((error: unknown) => {
          if (!(error instanceof StoreUnavailable)) throw error;
        });
        if (done) return;
        await changed;
      }
    } finally {
      signal.removeEventListener('abort', watcher);
      this.count--;
      watchers.delete(watcher);
      if (watchers.size === 0) this.watchers.delete(topic);
    }
  }

  private notice({ remote, events }: Commit): void {
    if (this.count === 0) return;
    for (const { type, task_id } of events) this.wake(task_id ?? type);
    this.owe(remote ? 'all' : 'any');
  }

  private owe(whom: 'any' | 'all'): void {
    if (this.owed !== 'all') this.owed = whom;
    if (!this.gap) this.pay();
  }

  private pay(): void {
    const { owed } = this;
    this.owed = this.gap = undefined;
    if (!owed || this.count === 0) return;
    let woken = 0;
    for (const topic of owed === 'all' ? this.watchers.keys() : [ANY_CHANGE]) woken += this.wake(topic);
    this.gap = this.clock.after(Math.min(Math.max(woken * GAP_PER_WATCHER_MS, LEAST_GAP_MS), POLL_MS), () =>
      this.pay(),
    );
  }

  private wake(topic: string): number {
    const watchers = this.watchers.get(topic);
    if (watchers) for (const watcher of watchers) watcher();
    return watchers?.size ?? 0;
  }
}

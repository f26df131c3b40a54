import { backoffMs } from '../../../shared/src/backoff.js';
import type { Failure } from './receiver.js';

const MOST_AT_ONCE = 16;
/** The statuses by which a receiver, or the gateway before it, says that it has too much to do. */
const OVERLOADED = [429, 502, 503, 504];
const FIRST_PAUSE_MS = 1_000;
const LONGEST_PAUSE_MS = 60_000;

/** How hard one receiver may be pressed. After an overload it gets a pause, then one request, then twice as many. */
export class Throttle {
  atOnce = MOST_AT_ONCE;
  private overloads = 0;

  /** Takes the outcomes of requests that were sent together. Returns how long to send nothing, which may be 0. */
  pauseAfter(outcomes: readonly (Failure | undefined)[]): number {
    const overloaded = outcomes.filter((failure) => OVERLOADED.includes(failure?.status ?? 0));
    if (outcomes.includes(undefined)) {
      this.overloads = 0;
      this.atOnce = Math.min(this.atOnce * 2, MOST_AT_ONCE);
    }
    if (overloaded.length === 0) return 0;
    this.atOnce = 1;
    const ownPauseMs = backoffMs(this.overloads++, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    return Math.max(ownPauseMs, ...overloaded.map((failure) => failure?.retryAfterMs ?? 0));
  }
}

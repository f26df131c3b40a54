import type { Clock } from '../../../shared/src/clock.js';
import { LIMITS } from '../../../shared/src/limits.js';

const WINDOW_MS = 60_000;
const MAX_ADDRESSES = 10_000;

/** Counts wrong tokens for each address, in a minute that begins with its first. */
export class FailedLogins {
  private readonly windows = new Map<string, { endsAt: number; failures: number }>();

  constructor(private readonly clock: Clock) {}

  /** Returns how long the address must wait, or 0 while it is within the limit. */
  record(address: string): number {
    const now = this.clock.monotonic();
    // Windows are in the order that they end.
    for (const [oldest, { endsAt }] of this.windows) {
      if (endsAt > now && this.windows.size <= MAX_ADDRESSES) break;
      this.windows.delete(oldest);
    }
    const window = this.windows.get(address) ?? { endsAt: now + WINDOW_MS, failures: 0 };
    this.windows.set(address, window);
    return ++window.failures > LIMITS.failedLoginsPerMinute ? window.endsAt - now : 0;
  }
}

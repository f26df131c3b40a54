import { backoffMs } from '../src/backoff.js';
import { sleep, systemClock } from '../src/clock.js';
import { HubError } from './hub-error.js';

/** For calls that last, and carry on when the hub comes back. */
export interface FollowOptions {
  /** Aborting it makes the call throw the signal's reason. */
  signal?: AbortSignal;
  /** How long the hub may be away at a stretch before the call gives up. 10 minutes by default. */
  outageMs?: number;
  /** Called when the hub first answers, and again after each outage. */
  onConnect?(): void;
  /** Called once at the start of each outage. */
  onDisconnect?(error: HubError): void;
}

const DEFAULT_OUTAGE_MS = 600_000;
const FIRST_DELAY_MS = 100;
const LONGEST_DELAY_MS = 3_000;

/** Tracks whether the hub is there, and paces the tries while it is not. */
export class OutageWatch {
  private connected = false;
  private lostAt: number | undefined;
  private failures = 0;

  constructor(private readonly options: FollowOptions) {}

  get away(): boolean {
    return !this.connected;
  }

  answered(): void {
    if (this.connected) return;
    this.connected = true;
    this.lostAt = undefined;
    this.failures = 0;
    this.options.onConnect?.();
  }

  /** Resolves when it is time to try again. Throws `error` if that would be of no use. */
  async endure(error: unknown): Promise<void> {
    if (!(error instanceof HubError) || !error.transient) throw error;
    this.connected = false;
    if (this.lostAt === undefined) {
      this.lostAt = systemClock.monotonic();
      this.options.onDisconnect?.(error);
    }
    if (systemClock.monotonic() - this.lostAt >= (this.options.outageMs ?? DEFAULT_OUTAGE_MS)) throw error;
    const delayMs = backoffMs(this.failures++, FIRST_DELAY_MS, LONGEST_DELAY_MS);
    await sleep(systemClock, delayMs * (0.5 + Math.random() / 2), this.options.signal);
  }
}

import type { Clock, Timer } from '../../../shared/src/clock.js';

/** A timer does not follow a clock that jumps, or a machine that sleeps. So the clock is read this often. */
const LOOK_EVERY_MS = 1_000;

interface ExpiryListeners {
  /** Another of the times has passed. */
  passed(): void;
  /** Has the store note the tokens that have expired. It is called again until their times are no longer watched. */
  record(): Promise<void>;
}

/** Tells when tokens expire. It goes by the store's clock, so that all hubs agree. */
export class ExpiryWatch {
  private storeAheadMs = 0;
  private times: readonly number[] = [];
  private passedCount = 0;
  private isRecording = false;
  private isStopped = false;
  private timer?: Timer;

  constructor(
    private readonly clock: Clock,
    private readonly listeners: ExpiryListeners,
  ) {}

  get isWatching(): boolean {
    return this.times.length > 0;
  }

  now(): number {
    return this.clock.now() + this.storeAheadMs;
  }

  setStoreTime(now: number): void {
    this.storeAheadMs = now - this.clock.now();
  }

  /** In place of the times that it watched before. */
  watch(times: readonly number[]): void {
    this.times = times;
    this.passedCount = 0;
    this.look();
  }

  stop(): void {
    this.isStopped = true;
    this.timer?.cancel();
  }

  private look(): void {
    this.timer?.cancel();
    if (this.isStopped || !this.isWatching) return;
    const now = this.now();
    const coming = this.times.filter((time) => time > now);
    const waitMs = coming.reduce((least, time) => Math.min(least, time - now), LOOK_EVERY_MS);
    this.timer = this.clock.after(waitMs, () => this.look());
    const passedBefore = this.passedCount;
    this.passedCount = this.times.length - coming.length;
    if (this.passedCount > passedBefore) this.listeners.passed();
    if (this.passedCount > 0) void this.record();
  }

  private async record(): Promise<void> {
    if (this.isRecording) return;
    this.isRecording = true;
    // The scheduler reports a store that is away, and the next look tries again.
    await this.listeners.record().catch(() => {});
    this.isRecording = false;
  }
}

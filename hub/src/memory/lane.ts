import type { Clock, Timer } from '../../../shared/src/clock.js';

/** Holders are let in after a pause, so that other requests get a turn between two heavy ones. */
const ADMIT_MS = 2;
const ADMITTED_AT_ONCE_BYTES = 8 * 1024 * 1024;
const PRESSURE_CHECK_MS = 250;

export interface Holder {
  /** Drops it if its peer has kept it waiting too long. */
  evictIfStalled(): void;
}

export interface Waiter {
  /** What it wants in all. */
  bytes: number;
  admit(): void;
}

/**
 * One part of the memory budget, with its queue.
 * Holders grow as they work, so all of them could end up waiting for each other. To prevent that, one at a time may
 * go past the limit. The lane therefore holds at most its limit and one request.
 */
export class Lane {
  private usedBytes = 0;
  private readonly holders = new Map<Holder, number>();
  private readonly waiters = new Map<Holder, Waiter>();
  private overdrawn: Holder | undefined;
  private admitting: Timer | undefined;
  private checking: Timer | undefined;

  constructor(
    private readonly limitBytes: number,
    private readonly clock: Clock,
  ) {}

  get isContended(): boolean {
    return this.waiters.size > 0 || this.overdrawn !== undefined;
  }

  /** Those that wait hold what they had before, so there is a limit to them too. */
  get isSwamped(): boolean {
    const overdraft = (this.overdrawn && this.holders.get(this.overdrawn)) ?? 0;
    return this.usedBytes - overdraft > 1.5 * this.limitBytes;
  }

  /** Whether `holder` may have `bytes` now. If so, the caller must `record` them next. */
  grants(holder: Holder, bytes: number): boolean {
    if (holder === this.overdrawn || bytes <= (this.holders.get(holder) ?? 0)) return true;
    return this.waiters.size === 0 && this.makeRoom(holder, bytes);
  }

  record(holder: Holder, bytes: number): void {
    this.usedBytes += bytes - (this.holders.get(holder) ?? 0);
    if (bytes > 0) this.holders.set(holder, bytes);
    else this.holders.delete(holder);
    if (this.usedBytes <= this.limitBytes || (holder === this.overdrawn && bytes === 0)) this.overdrawn = undefined;
    this.admitSoon();
  }

  enqueue(holder: Holder, waiter: Waiter): void {
    this.waiters.set(holder, waiter);
    this.press();
  }

  dequeue(holder: Holder): void {
    this.waiters.delete(holder);
    this.admitSoon();
  }

  /** Someone has found no room, so those that hold some for a stalled peer must give it up. */
  press(): void {
    // Deferred, so that what arrived while the hub was busy is read first.
    this.checking ??= this.clock.after(PRESSURE_CHECK_MS, () =>
      this.clock.defer(() => {
        this.checking = undefined;
        for (const holder of this.holders.keys()) if (!this.waiters.has(holder)) holder.evictIfStalled();
        if (this.waiters.size > 0) this.press();
      }),
    );
  }

  private makeRoom(holder: Holder, bytes: number): boolean {
    if (this.usedBytes + bytes - (this.holders.get(holder) ?? 0) <= this.limitBytes) return true;
    this.overdrawn ??= holder;
    return this.overdrawn === holder;
  }

  private admitSoon(): void {
    if (this.waiters.size === 0) return;
    this.admitting ??= this.clock.after(ADMIT_MS, () => {
      const fullAt = this.usedBytes + ADMITTED_AT_ONCE_BYTES;
      for (const [holder, waiter] of this.waiters) {
        if (this.usedBytes >= fullAt) break;
        if (!this.makeRoom(holder, waiter.bytes)) break;
        this.waiters.delete(holder);
        waiter.admit();
      }
      this.admitting = undefined;
      if (this.usedBytes >= fullAt) this.admitSoon();
    });
  }
}

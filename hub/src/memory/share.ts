import type { Clock } from '../../../shared/src/clock.js';
import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import { Refusal } from '../../../shared/src/problem.js';
import type { Holder, Lane } from './lane.js';
import type { Room } from './room.js';

/** No more than a connection costs anyway. It is not counted, and so never waits. */
export const FREE_BYTES = 32 * 1024;
/** How far a peer may fall behind before others may take its room. */
const PATIENCE_MS = 5_000;
/** A peer keeps up if its pace would move all that is held for it within this time. */
const SLOWEST_TRANSFER_MS = 60_000;

export function hubBusy(why = 'the hub has no memory to spare for this just now'): Refusal {
  return new Refusal('hub_busy', `${why}. Nothing was stored; try again`);
}

/** What one request or one sidecar's socket holds of the memory budget. */
export class Share implements Room, Holder {
  bytes = 0;
  private lane: Lane | undefined;
  private abandonWait: (() => void) | undefined;
  private evict: (() => void) | undefined;
  private peerDueAt = 0;
  private isClosed = false;
  private isReleased = false;

  constructor(
    private readonly laneFor: (bytes: number) => Lane,
    private readonly clock: Clock,
    /** How much longer it may wait for room, in all. */
    private waitMs: number,
    private readonly limitBytes: number = Number.POSITIVE_INFINITY,
  ) {}

  get isContended(): boolean {
    return this.lane?.isContended ?? false;
  }

  /** Resizes it if that needs no wait. */
  tryResize(bytes: number): boolean {
    const lane = bytes > FREE_BYTES && bytes > this.bytes ? this.laneFor(bytes) : undefined;
    if (lane && this.isReleased) return false;
    if (lane && !lane.grants(this, bytes)) {
      lane.press();
      return false;
    }
    this.record(bytes);
    return true;
  }

  async resize(bytes: number): Promise<void> {
    if (bytes > this.limitBytes) {
      const limit = formatBytes(LIMITS.requestMemoryBytes);
      throw new Refusal('too_large', `the request is past the limit of ${limit} of the hub's memory; send it in parts`);
    }
    if (!this.tryResize(bytes)) await this.waitFor(bytes);
  }

  /** For a request that has stored something, or begun its answer. It then waits as long as its client does. */
  neverRefuse(): void {
    this.waitMs = Number.POSITIVE_INFINITY;
  }

  /** Takes note of memory that is in use already. */
  record(bytes: number): void {
    // Nothing would give it back.
    if (this.isReleased) return;
    this.recordIn(bytes > FREE_BYTES ? this.laneFor(bytes) : undefined, bytes);
  }

  /** From now on it is held only because the peer has yet to send or to read. `evict` must end that. */
  awaitPeer(evict: () => void): void {
    if (!this.evict) this.peerDueAt = this.clock.monotonic() + PATIENCE_MS;
    this.evict = evict;
  }

  peerMoved(bytes: number): void {
    if (!this.lane) return;
    const now = this.clock.monotonic();
    this.peerDueAt = Math.min(
      Math.max(this.peerDueAt, now - PATIENCE_MS) + (bytes / this.bytes) * SLOWEST_TRANSFER_MS,
      now + PATIENCE_MS,
    );
  }

  peerDone(): void {
    this.evict = undefined;
  }

  evictIfStalled(): void {
    if (this.clock.monotonic() > this.peerDueAt) this.evict?.();
  }

  /** Its peer has gone, so it waits no more. What it holds is kept until `release`. */
  close(): void {
    this.isClosed = true;
    this.abandonWait?.();
  }

  release(): void {
    this.close();
    this.record(0);
    this.isReleased = true;
  }

  private recordIn(lane: Lane | undefined, bytes: number): void {
    if (lane !== this.lane) this.lane?.record(this, 0);
    if (lane && !this.lane) this.peerDueAt = this.clock.monotonic() + PATIENCE_MS;
    this.bytes = bytes;
    this.lane = lane;
    lane?.record(this, bytes);
  }

  private waitFor(bytes: number): Promise<void> {
    const lane = this.laneFor(bytes);
    const mayBeRefused = Number.isFinite(this.waitMs);
    if (this.isClosed || (mayBeRefused && lane.isSwamped)) return Promise.reject(hubBusy());
    // A request that is about to be large must not keep the small ones out while it waits.
    if (this.lane) this.recordIn(lane, this.bytes);
    return new Promise((resolve, reject) => {
      const began = this.clock.monotonic();
      const stopWaiting = (): void => {
        timer?.cancel();
        this.abandonWait = undefined;
        this.waitMs -= this.clock.monotonic() - began;
        this.peerDueAt += this.clock.monotonic() - began;
      };
      this.abandonWait = (): void => {
        stopWaiting();
        lane.dequeue(this);
        reject(hubBusy());
      };
      const timer = mayBeRefused ? this.clock.after(this.waitMs, this.abandonWait) : undefined;
      const admit = (): void => {
        stopWaiting();
        this.recordIn(lane, bytes);
        resolve();
      };
      lane.enqueue(this, { bytes, admit });
    });
  }
}

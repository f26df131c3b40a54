import { type Clock, every, type Timer } from '../../../shared/src/clock.js';

const DELIVERY_MS = 10 * 60_000;
const TICK_MS = 5_000;

/** The time that an attempt has to deliver its patch and artifacts. It runs only while the hub is there. */
export class DeliveryBound {
  readonly expired: Promise<undefined>;
  private readonly controller = new AbortController();
  private readonly timers: Timer[];

  constructor(
    private readonly clock: Clock,
    isLinked: () => boolean,
    onTick: () => void,
  ) {
    this.expired = new Promise((resolve) => this.signal.addEventListener('abort', () => resolve(undefined)));
    let spentMs = 0;
    const tick = (): void => {
      if (!isLinked()) return;
      spentMs += TICK_MS;
      onTick();
      if (spentMs >= DELIVERY_MS) this.controller.abort();
    };
    this.timers = [every(clock, TICK_MS, tick)];
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  /** Leaves `ms` at most, whether or not the hub is there. */
  shorten(ms: number): void {
    this.timers.push(this.clock.after(ms, () => this.controller.abort()));
  }

  end(): void {
    for (const timer of this.timers) timer.cancel();
  }
}

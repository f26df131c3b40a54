import type { Clock, Timer } from '../../../shared/src/clock.js';

export const START = Date.UTC(2030, 0, 4);

/** The one fake time. What is due at the same moment runs in the order in which it was planned. */
export class Timeline {
  now = START;
  /** The next is last. */
  private readonly planned: { at: number; run(): void }[] = [];

  at(at: number, run: () => void): void {
    this.planned.splice(this.planned.findLastIndex((other) => other.at > at) + 1, 0, { at, run });
  }

  after(ms: number, run: () => void): void {
    this.at(this.now + Math.max(0, Math.ceil(ms)), run);
  }

  /** Runs the next callback, and every promise that it sets going. */
  async step(): Promise<void> {
    const next = this.planned.pop();
    if (!next) throw new Error('nothing is planned');
    this.now = next.at;
    next.run();
    // Asked for from a promise's job, a tick comes only when no such job is left.
    await new Promise((resolve) => process.nextTick(resolve));
  }
}

/** One life of a hub or a sidecar. Nothing reaches it once it is dead, and all waits while it is frozen. */
export class Life implements Clock {
  isAlive = true;
  private backlog?: (() => void)[];

  constructor(private readonly timeline: Timeline) {}

  now(): number {
    return this.timeline.now;
  }

  monotonic(): number {
    return this.timeline.now - START;
  }

  after(ms: number, callback: () => void): Timer {
    let isWanted = true;
    this.timeline.after(ms, () => this.enter(() => isWanted && callback()));
    return {
      cancel: () => {
        isWanted = false;
      },
    };
  }

  defer(callback: () => void): void {
    this.after(0, callback);
  }

  /** Runs `callback` in this process, as soon as it can run anything. */
  enter(callback: () => void): void {
    if (this.backlog) this.backlog.push(callback);
    else if (this.isAlive) callback();
  }

  freeze(ms: number): void {
    if (this.backlog) return;
    const backlog: (() => void)[] = [];
    this.backlog = backlog;
    const catchUp = (): void => {
      const next = backlog.shift();
      if (next && this.isAlive) {
        this.timeline.after(0, catchUp);
        next();
      } else this.backlog = undefined;
    };
    this.timeline.after(ms, catchUp);
  }
}

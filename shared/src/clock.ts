export interface Timer {
  cancel(): void;
}

/** All time and scheduling goes through this, so that the simulation can supply its own. */
export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number;
  /** Milliseconds that never go back, for deadlines and for measuring. */
  monotonic(): number;
  after(ms: number, callback: () => void): Timer;
  /** Runs `callback` once the I/O that is already waiting has been handled. */
  defer(callback: () => void): void;
}

/** `setTimeout` fires at once when given more than this. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after(ms: number, callback: () => void): Timer {
    let handle: ReturnType<typeof setTimeout>;
    const arm = (left: number): void => {
      handle =
        left > LONGEST_TIMEOUT_MS
          ? setTimeout(() => arm(left - LONGEST_TIMEOUT_MS), LONGEST_TIMEOUT_MS)
          : setTimeout(callback, Math.max(0, left));
    };
    arm(ms);
    return { cancel: () => clearTimeout(handle) };
  },
  defer: (callback: () => void) => void setImmediate(callback),
};

/** Resolves after `ms`, or as soon as `signal` aborts. It never rejects. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const finish = (): void => {
      timer.cancel();
      signal?.removeEventListener('abort', finish);
      resolve();
    };
    const timer = clock.after(ms, finish);
    signal?.addEventListener('abort', finish);
  });
}

/** Calls `callback` every `ms` until cancelled. */
export function every(clock: Clock, ms: number, callback: () => void): Timer {
  const fire = (): void => {
    timer = clock.after(ms, fire);
    callback();
  };
  let timer = clock.after(ms, fire);
  return { cancel: () => timer.cancel() };
}

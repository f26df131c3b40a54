const lastInLine = new Map<string, Promise<unknown>>();

export function unlessAborted(waited: Promise<unknown>, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = (): void => reject(signal.reason);
    signal.addEventListener('abort', abort, { once: true });
    void waited.then(() => {
      signal.removeEventListener('abort', abort);
      resolve();
    });
  });
}

/** Runs `step` once all earlier steps for `key` are over. One that is aborted while it waits leaves at once. */
export function inTurn<T>(key: string, signal: AbortSignal, step: () => Promise<T>): Promise<T> {
  const earlier = lastInLine.get(key) ?? Promise.resolve();
  const mine = unlessAborted(earlier, signal).then(step);
  const both = Promise.allSettled([earlier, mine]).then(() => {
    if (lastInLine.get(key) === both) lastInLine.delete(key);
  });
  lastInLine.set(key, both);
  return mine;
}

export function isTaken(key: string): boolean {
  return lastInLine.has(key);
}

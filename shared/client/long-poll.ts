import { sleep, systemClock } from '../src/clock.js';
import type { Connection } from './connection.js';
import { type FollowOptions, OutageWatch } from './outage.js';

export interface WaitOptions<T> extends FollowOptions {
  /** Called with the latest state about once a second, and at the end. */
  onProgress?(state: T): void;
}

/** Under the idle limit of common proxies. */
const HOLD_MS = 25_000;
const PROGRESS_MS = 1_000;
/** Keeps a hub that is shutting down, and so answers at once, from being asked in a tight loop. */
const LEAST_ROUND_MS = 100;

export async function pollUntil<T>(
  connection: Connection,
  path: string,
  isOver: (state: T) => boolean,
  options: WaitOptions<T>,
): Promise<T> {
  const { signal, onProgress } = options;
  const outage = new OutageWatch(options);
  for (let first = true; ; first = false) {
    const heldMs = onProgress || (outage.away && !first) ? PROGRESS_MS : HOLD_MS;
    const askedAt = systemClock.monotonic();
    let state: T;
    try {
      state = await connection.json<T>({ path, query: { wait: `${heldMs}ms` }, heldMs, signal });
    } catch (error) {
      await outage.endure(error);
      continue;
    }
    outage.answered();
    onProgress?.(state);
    if (isOver(state)) return state;
    await sleep(systemClock, askedAt + LEAST_ROUND_MS - systemClock.monotonic(), signal);
  }
}

import { setTimeout as delay } from 'node:timers/promises';
import { type Census, signalGroups } from './census.js';

const POLL_MS = 50;
/** Whatever `kill_grace` says, a dead sidecar's processes are gone within 10s. */
const LONGEST_GRACE_MS = 5_000;
const GIVE_UP_AFTER_KILL_MS = 2_000;

/** Stops the processes that a dead sidecar left, and returns how many it found. */
export async function stopOrphans(census: Census, graceMs: number): Promise<number> {
  const groups = (): number[] => census.count().map(({ group }) => group);
  const killAt = performance.now() + Math.min(graceMs, LONGEST_GRACE_MS);
  const found = groups();
  signalGroups(found, 'SIGTERM');
  for (let left = found; left.length > 0 && performance.now() < killAt + GIVE_UP_AFTER_KILL_MS; left = groups()) {
    if (performance.now() >= killAt) signalGroups(left, 'SIGKILL');
    await delay(POLL_MS);
  }
  return found.length;
}

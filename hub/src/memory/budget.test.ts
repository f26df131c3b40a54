import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { systemClock } from '../../../shared/src/clock.js';
import { MemoryBudget } from './budget.js';

const MIB = 1024 * 1024;
let budget: MemoryBudget;
beforeEach(() => {
  vi.useFakeTimers();
  budget = new MemoryBudget(systemClock);
});
afterEach(() => void vi.useRealTimers());

function holding(bytes: number) {
  const share = budget.forRequest();
  expect(share.tryResize(bytes)).toBe(true);
  return share;
}

const outcomeOf = (waiting: Promise<void>) =>
  waiting.then(
    () => 'admitted',
    ({ code }) => code,
  );

it('lets small requests and sidecars pass while large requests wait, and then refuses those', async () => {
  holding(100 * MIB);
  const large = outcomeOf(budget.forRequest().resize(MIB));
  expect([budget.forRequest().tryResize(MIB / 4), budget.forSocket().tryResize(8 * MIB)]).toEqual([true, true]);
  await vi.advanceTimersByTimeAsync(20_000);
  expect(await large).toBe('hub_busy');
});

it('lets every request finish when all need more than they hold', async () => {
  const grown = [1, 2, 3, 4]
    .map(() => holding(16 * MIB))
    .map((share) => share.resize(100 * MIB).then(() => share.release()));
  await vi.advanceTimersByTimeAsync(1_000);
  expect(await Promise.all(grown.map(outcomeOf))).toEqual(Array(4).fill('admitted'));
});

it('takes room from a stalled peer only when another waits, and never from one that keeps up', async () => {
  const [steady, stalled] = [holding(30 * MIB), holding(60 * MIB)];
  const evicted: unknown[] = [];
  for (const share of [steady, stalled]) share.awaitPeer(() => evicted.push(share) && share.release());
  setInterval(() => steady.peerMoved(MIB), 1_000);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(evicted).toHaveLength(0);
  const waiting = outcomeOf(budget.forRequest().resize(MIB));
  await vi.advanceTimersByTimeAsync(1_000);
  expect([await waiting, evicted.length, evicted[0] === stalled]).toEqual(['admitted', 1, true]);
});

import { pino } from 'pino';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { sleep, systemClock } from '../../../shared/src/clock.js';
import { StoreUnavailable } from '../store/db/sql.js';
import type { Commit } from '../store/store.js';
import { IndexKeeper } from './index-keeper.js';

const STEP_MS = 50;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function startKeeper(stepsLeft: number) {
  const world = { stepsLeft, lastEvent: 0, announce: (_commit: Partial<Commit>) => {} };
  const step = vi.fn(async () => {
    await sleep(systemClock, STEP_MS);
    return --world.stepsLeft > 0;
  });
  const backlog = async () => ({ isBehind: world.stepsLeft > 0, unreadEvents: 0, lastEvent: world.lastEvent });
  const subscribe = (listener) => {
    world.announce = listener;
    return () => {};
  };
  const keeper = new IndexKeeper({ subscribe }, { backlog, step }, systemClock, pino({ level: 'silent' }));
  keeper.start();
  return { world, step, keeper };
}

it('holds no timer once the index is whole, until a task changes', async () => {
  const { world, step } = startKeeper(3);
  await vi.advanceTimersByTimeAsync(5_000);
  world.announce({ events: [{ type: 'started' }] });
  expect([step.mock.calls.length, vi.getTimerCount()]).toEqual([3, 0]);
  world.stepsLeft = 1;
  world.announce({ events: [{ type: 'completed' }] });
  await vi.advanceTimersByTimeAsync(5_000);
  expect([step.mock.calls.length, vi.getTimerCount()]).toEqual([4, 0]);
});

it("takes a two-hundredth of a busy hub's time at most, and half of a quiet one's", async () => {
  const { world, step, keeper } = startKeeper(1e6);
  const load = setInterval(() => {
    world.lastEvent += 100;
  }, 10);
  await vi.advanceTimersByTimeAsync(100_000);
  const whileBusy = step.mock.calls.length;
  expect(whileBusy).toBeGreaterThan(5);
  expect(whileBusy * STEP_MS).toBeLessThanOrEqual(100_000 / 200);
  clearInterval(load);
  await vi.advanceTimersByTimeAsync(100_000);
  expect(((step.mock.calls.length - whileBusy) * STEP_MS) / 100_000).toBeCloseTo(0.5, 1);
  await Promise.all([keeper.stop(), vi.advanceTimersByTimeAsync(STEP_MS)]);
  expect(vi.getTimerCount()).toBe(0);
});

it('carries on after an outage of the store', async () => {
  const { world, step } = startKeeper(1);
  step.mockRejectedValueOnce(new StoreUnavailable('gone'));
  await vi.advanceTimersByTimeAsync(15_000);
  expect(world.stepsLeft).toBe(0);
});

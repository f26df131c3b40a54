import { expect, it, onTestFinished, vi } from 'vitest';
import { systemClock } from './clock.js';
import { LIMITS } from './limits.js';

it('waits out a delay that is longer than a native timer holds', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const fired = vi.fn();
  systemClock.after(LIMITS.durationMs, fired);
  vi.advanceTimersByTime(LIMITS.durationMs - 1);
  expect(fired).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect(fired).toHaveBeenCalledOnce();
});

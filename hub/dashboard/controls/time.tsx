import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { formatDuration } from '../../../shared/src/duration.js';
import { duration, NONE } from './format.js';

/** Below this, a difference between the clocks is as likely to be the time that the answer took. */
const NOTICEABLE_SKEW_MS = 5_000;
let skewMs = 0;

/** Ages are measured on the hub's clock, which wrote the times. */
export function setHubTime(time: string): void {
  const difference = Date.parse(time) - Date.now();
  skewMs = Math.abs(difference) > NOTICEABLE_SKEW_MS ? difference : 0;
}

/** The hub's time, rendering again every second while `ticking`. */
export function useNow(ticking: boolean = true): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    if (!ticking) return;
    const timer = setInterval(() => setTick((tick) => tick + 1), 1_000);
    return () => clearInterval(timer);
  }, [ticking]);
  return Date.now() + skewMs;
}

export function Ago({ time, units = 1 }: { time: string; units?: number }): VNode {
  const age = useNow() - Date.parse(time);
  const amount = formatDuration(Math.floor(Math.abs(age) / 1_000) * 1_000, units);
  const relative = age < 0 ? `in ${amount}` : `${amount} ago`;
  return (
    <time dateTime={time} title={new Date(time).toString()}>
      {Math.abs(age) < 1_000 ? 'just now' : relative}
    </time>
  );
}

export function Elapsed({ from, to }: { from: string | null; to: string | null }): VNode {
  const now = useNow(from !== null && to === null);
  if (from === null) return <>{NONE}</>;
  const start = Date.parse(from);
  return <>{duration(to === null ? Math.floor((now - start) / 1_000) * 1_000 : Date.parse(to) - start)}</>;
}

import type { ActivityPoint, Dashboard } from '../../../shared/src/operations.js';
import { roundUsd } from '../../../shared/src/usage.js';
import type { Activity } from '../core/model.js';
import type { TelemetryRecords } from '../store/outputs/telemetry.js';
import type { Overview } from '../store/store.js';

export const LONGEST_WINDOW_MS = 30 * 86_400_000;
const MOST_POINTS = 120;
const BUCKETS_MS = [1, 5, 15, 30, 60, 120].map((minutes) => minutes * 60_000);
const WIDEST_BUCKET_MS = LONGEST_WINDOW_MS / MOST_POINTS;

function pointOf(at: number, parts: readonly (Activity | undefined)[]): ActivityPoint {
  const sum = (field: keyof Activity): number => parts.reduce((total, part) => total + (part?.[field] ?? 0), 0);
  const started = sum('started');
  return {
    at: new Date(at).toISOString(),
    started,
    completed: sum('completed'),
    failed: sum('failed'),
    mean_wait_ms: started > 0 ? Math.round(sum('waitMs') / started) : null,
    cost_usd: roundUsd(sum('costUsd')),
    ...(sum('unpriced') > 0 && { cost_complete: false }),
    useful_usd: 0,
    wasted_seconds: Math.max(0, sum('wastedMs')) / 1000,
    wasted_usd: roundUsd(sum('wastedUsd')),
  };
}

/**
 * Gives each point its useful spend. Format 1 counted waste and corrections in the minute in which they became known,
 * so what does not fit in a bucket moves to the buckets before it, where the money was spent.
 */
function splitSpend(points: readonly ActivityPoint[]): void {
  const carried = { cost: 0, waste: 0 };
  for (const point of points.toReversed()) {
    const cost = roundUsd(point.cost_usd + carried.cost);
    const waste = roundUsd(point.wasted_usd + carried.waste);
    point.cost_usd = Math.max(0, cost);
    point.wasted_usd = Math.min(Math.max(0, waste), point.cost_usd);
    point.useful_usd = roundUsd(point.cost_usd - point.wasted_usd);
    carried.cost = cost - point.cost_usd;
    carried.waste = waste - point.wasted_usd;
  }
}

export async function recentActivity(
  telemetry: TelemetryRecords,
  { now, meta }: Overview,
  windowMs: number,
): Promise<Dashboard['recent']> {
  const bucketMs = BUCKETS_MS.find((size) => windowMs / size <= MOST_POINTS) ?? WIDEST_BUCKET_MS;
  const length = Math.max(1, Math.ceil(windowMs / bucketMs));
  const from = (Math.floor(now / bucketMs) - length + 1) * bucketMs;
  // The minute being counted may be stored at any moment, so the query stops short of it.
  const stored = await telemetry.activity(from, meta.minute.at, bucketMs);
  const current = Math.floor((meta.minute.at - from) / bucketMs);
  const points = Array.from({ length }, (_, bucket) =>
    pointOf(from + bucket * bucketMs, [stored.get(bucket), bucket === current ? meta.minute : undefined]),
  );
  splitSpend(points);
  return { bucket_ms: bucketMs, points };
}

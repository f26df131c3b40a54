import { VERSION } from '../../../shared/src/node/version.js';
import type { ActivityPoint, Dashboard } from '../../../shared/src/operations.js';
import type { Task } from '../../../shared/src/task.js';
import { roundUsd } from '../../../shared/src/usage.js';
import type { Activity } from '../core/model.js';
import type { Records } from '../store/records.js';
import type { Overview, Store } from '../store/store.js';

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
    wasted_seconds: sum('wastedMs') / 1000,
    wasted_usd: roundUsd(sum('wastedUsd')),
  };
}

async function recentActivity(
  records: Records,
  { now, meta }: Overview,
  windowMs: number,
): Promise<Dashboard['recent']> {
  const bucketMs = BUCKETS_MS.find((size) => windowMs / size <= MOST_POINTS) ?? WIDEST_BUCKET_MS;
  const length = Math.max(1, Math.ceil(windowMs / bucketMs));
  const from = (Math.floor(now / bucketMs) - length + 1) * bucketMs;
  // The minute being counted may be stored at any moment, so the query stops short of it.
  const stored = await records.telemetry.activity(from, meta.minute.at, bucketMs);
  const current = Math.floor((meta.minute.at - from) / bucketMs);
  const points = Array.from({ length }, (_, bucket) =>
    pointOf(from + bucket * bucketMs, [stored.get(bucket), bucket === current ? meta.minute : undefined]),
  );
  return { bucket_ms: bucketMs, points };
}

export async function oldestWaiting(store: Store, records: Records): Promise<Task | null> {
  const seq = await records.search.oldestQueued();
  const [found] = seq === undefined ? [] : await store.tasks.getMany([seq], { brief: true, maxBytes: 1 });
  return found?.task.status === 'queued' ? found.task : null;
}

/** All that a status screen shows. */
export async function summarize(store: Store, records: Records, windowMs: number): Promise<Dashboard> {
  const [overview, oldest] = await Promise.all([store.fleet.overview(), oldestWaiting(store, records)]);
  const { now, meta, agents, issues, budget } = overview;
  return {
    now: new Date(now).toISOString(),
    version: VERSION,
    paused: meta.paused,
    counts: meta.counts,
    agents,
    issues,
    budget,
    open_circuits: agents.flatMap((agent) =>
      agent.runners.flatMap(({ name, circuit }) =>
        circuit && circuit.state !== 'closed' ? [{ agent: agent.name, runner: name, ...circuit }] : [],
      ),
    ),
    oldest_waiting: oldest,
    recent: await recentActivity(records, overview, windowMs),
  };
}

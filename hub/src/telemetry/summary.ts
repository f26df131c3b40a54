import { type FleetTrouble, fleetTroubles } from '../../../shared/src/fleet-troubles.js';
import { VERSION } from '../../../shared/src/node/version.js';
import type { Dashboard } from '../../../shared/src/operations.js';
import type { Task } from '../../../shared/src/task.js';
import { isoTimeOrNull } from '../core/views.js';
import type { Records } from '../store/records.js';
import type { Overview, Store } from '../store/store.js';
import { recentActivity } from './activity.js';

async function oldestWaiting(store: Store, records: Records): Promise<{ task: Task; since: number } | undefined> {
  const ready = await records.search.longestReady();
  if (!ready) return undefined;
  const [found] = await store.tasks.getMany([ready.seq], { brief: true, maxBytes: 1 });
  return found?.task.status === 'queued' ? { task: found.task, since: ready.since } : undefined;
}

function attentionOf({ meta: { attention }, agents, issues }: Overview): Dashboard['attention'] {
  const troubles = fleetTroubles(agents);
  const countOf = (kind: FleetTrouble['kind']): number => troubles.filter((each) => each.kind === kind).length;
  const batches_at_cap = issues.filter(({ condition }) => condition === 'batch_at_cap').length;
  return {
    total: attention.tasks + batches_at_cap + troubles.length,
    tasks: attention.tasks,
    batches_at_cap,
    unavailable_runners: countOf('unavailable_runners'),
    open_circuits: countOf('open_circuits'),
    offline_agents: countOf('offline_agents'),
  };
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
    attention: attentionOf(overview),
    open_dead_letters: meta.attention.deadLetters,
    agents,
    issues,
    budget,
    open_circuits: agents.flatMap((agent) =>
      agent.runners.flatMap(({ name, circuit }) =>
        circuit && circuit.state !== 'closed' ? [{ agent: agent.name, runner: name, ...circuit }] : [],
      ),
    ),
    oldest_waiting: oldest?.task ?? null,
    oldest_waiting_since: isoTimeOrNull(oldest?.since),
    recent: await recentActivity(records.telemetry, overview, windowMs),
    outcomes: await records.outcomes.recent(now),
  };
}

// Machines that are made for a job and then destroyed would fill the fleet, so the hub forgets sidecars that have left.
import type { Change } from './change.js';
import type { AgentRecord } from './model.js';
import { forgetAgent } from './presence.js';
import { offersDefault } from './routing.js';

/** Those that left last are kept for all of `retention`. */
const DEPARTED_KEPT = 200;
/** The others are kept this long, so that a broken link to a large fleet costs it nothing. */
const LEAST_KEPT_MS = 10 * 60_000;
const FORGOTTEN_PER_SWEEP = 2_000;

/** Forgets the sidecars that have been away for long enough and hold no task. Returns their names. */
export function forgetDeparted(change: Change): string[] {
  const { now, meta, settings, fleet } = change;
  const leastMs = Math.min(LEAST_KEPT_MS, settings.retention);
  // No sidecar could connect while the hub was down.
  if (now - meta.resumedAt < leastMs) return [];
  const awayMs = (agent: AgentRecord): number => now - (agent.offlineSince ?? now);
  const departed = [...fleet.agents.values()]
    .filter((agent) => !agent.session && agent.open.length === 0)
    .sort((first, second) => awayMs(first) - awayMs(second));
  // Without one, tasks that name no runner would fail instead of waiting for it.
  const lastWithDefault = departed.find(offersDefault);
  const expired = departed.filter((agent, rank) => {
    const isKept = rank < DEPARTED_KEPT || agent === lastWithDefault;
    return awayMs(agent) >= (isKept ? settings.retention : leastMs);
  });
  if (expired.length > FORGOTTEN_PER_SWEEP) change.sweepBy(now);
  return expired.slice(-FORGOTTEN_PER_SWEEP).map((agent) => {
    forgetAgent(change, agent);
    change.event({ type: 'agent_removed', agent: agent.name, expired: true });
    return agent.name;
  });
}

import type { RunnerOffer, SidecarMessage } from '../../../shared/src/messages.js';
import { Refusal } from '../../../shared/src/problem.js';
import { SHELL_RUNNER } from '../../../shared/src/statuses.js';
import type { Change } from './change.js';
import { closeCircuit } from './circuit.js';
import { closeAsLost } from './closing.js';
import type { AgentRecord } from './model.js';
import type { Setback } from './retries.js';

/** How long routes still count on an agent that dropped, so that a restart changes none. */
export const PRESENCE_MS = 30_000;
const AGENT_TAG = 'agent:';

function setOffers(agent: AgentRecord, runners: readonly RunnerOffer[]): void {
  const offers = new Map(runners.map((offer) => [offer.name, offer]));
  if (!agent.allowCommands) offers.delete(SHELL_RUNNER);
  else if (!offers.has(SHELL_RUNNER)) offers.set(SHELL_RUNNER, { name: SHELL_RUNNER });
  agent.offers = [...offers.values()];
  agent.runners = agent.runners.filter((runner) => offers.has(runner.name));
}

/** Says whether the fleet's sidecars and runners would come to `most` or fewer. What adds none always has room. */
export function hasRoomForOffers(
  { fleet }: Change,
  name: string,
  offers: readonly RunnerOffer[],
  most: number,
): boolean {
  const known = fleet.agents.get(name);
  let total = known ? offers.length - known.offers.length : 1 + offers.length;
  if (total <= 0) return true;
  for (const agent of fleet.agents.values()) total += 1 + agent.offers.length;
  return total <= most;
}

/** Makes `sessionId` the agent's newest session, unless another live instance has the name. */
export function connectAgent(change: Change, sessionId: string, hello: SidecarMessage<'hello'>): boolean {
  const known = change.fleet.agents.get(hello.name);
  if (known?.session && known.session.instanceId !== hello.instance_id) return false;
  // Only the hub says who an agent is, since a task may be pinned to a name.
  const ownTags = (hello.tags ?? []).filter((tag) => !tag.startsWith(AGENT_TAG));
  const agent = change.fleet.put({
    name: hello.name,
    slots: hello.slots,
    tags: [...new Set([AGENT_TAG + hello.name, ...ownTags])],
    offers: [],
    allowCommands: hello.allow_commands ?? false,
    capabilities: hello.capabilities,
    version: hello.version ?? null,
    session: { id: sessionId, hubId: change.hubId, instanceId: hello.instance_id, reconciled: false },
    connectedAt: change.now,
    offlineSince: null,
    awaySince: known?.awaySince ?? change.now,
    present: known?.present ?? true,
    drained: known?.drained ?? false,
    draining: hello.draining ?? false,
    blocked: hello.blocked ?? null,
    unanswered: null,
    runners: known?.runners ?? [],
    open: known?.open ?? [],
  });
  setOffers(agent, hello.runners);
  change.reshape(agent);
  change.event({ type: 'agent_online', agent: agent.name });
  return true;
}

export function updateAgent(change: Change, agent: AgentRecord, update: SidecarMessage<'agent_update'>): void {
  agent.slots = update.slots ?? agent.slots;
  agent.draining = update.draining ?? agent.draining;
  if (update.blocked !== undefined) agent.blocked = update.blocked;
  if (update.runners) setOffers(agent, update.runners);
  change.reshape(agent);
  change.event({ type: 'agent_updated', agent: agent.name, draining: agent.draining, blocked: agent.blocked });
}

/** It takes no task away: the timers that start here do that. */
export function disconnectAgent(change: Change, agent: AgentRecord): void {
  agent.session = null;
  agent.offlineSince = change.now;
  agent.awaySince ??= change.now;
  change.reshape(agent);
  change.event({ type: 'agent_offline', agent: agent.name });
  const waits = agent.open.map((attempt) => attempt.stuckAfterMs);
  change.sweepBy(change.now + waits.reduce((least, ms) => Math.min(least, ms), PRESENCE_MS));
  if (agent.open.length > 0) change.sweepBy(change.now + change.settings.wake_timeout);
}

export function controlAgent(change: Change, agent: AgentRecord, action: 'drain' | 'resume' | 'reset-circuits'): void {
  if (action === 'reset-circuits') for (const runner of agent.runners) closeCircuit(change, agent, runner);
  else agent.drained = action === 'drain';
  change.reshape(agent);
  change.event({ type: 'agent_updated', agent: agent.name, action });
}

/** The tasks of its open attempts must be loaded. */
export function removeAgent(change: Change, agent: AgentRecord): void {
  if (agent.session) throw new Refusal('conflict', `The sidecar ${agent.name} is online; stop it first`);
  agent.present = false;
  const message = `The sidecar ${agent.name} was offline, and an operator removed it`;
  const failure: Setback = { code: 'agent_lost', message, byOperator: true };
  for (const attempt of [...agent.open]) closeAsLost(change, attempt, failure, agent.awaySince ?? change.now);
  forgetAgent(change, agent);
  change.event({ type: 'agent_removed', agent: agent.name });
}

/** For one that holds no attempt. The caller deletes its row. */
export function forgetAgent(change: Change, agent: AgentRecord): void {
  change.reshape(agent);
  change.writes.agents.delete(agent);
  change.fleet.remove(agent);
  change.meta.agentRemovals++;
}

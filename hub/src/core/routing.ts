import { capabilityRule } from '../../../shared/src/capabilities.js';
import { DEFAULT_RUNNER, isFreeRunner } from '../../../shared/src/statuses.js';
import type { Snapshot } from './change.js';
import { admitsWork } from './circuit.js';
import type { Roster } from './fleet.js';
import type { AgentRecord } from './model.js';
import { type Needs, pairKey } from './needs.js';
import type { Pair, Plan, Planned } from './routes.js';
import { isBudgetSpent } from './spend.js';

/** Why an agent takes no work at all, if it does not. */
export function whyIdle(agent: AgentRecord): string | undefined {
  if (agent.drained) return 'drained by an operator';
  if (agent.draining) return 'shutting down';
  if (agent.unanswered) return 'has not confirmed its last assignment';
  return agent.blocked ?? (agent.slots === 0 ? 'has no slots' : undefined);
}

export function hasTags(agent: AgentRecord, needs: Needs): boolean {
  return needs.requires?.every((tag) => agent.tags.includes(tag)) ?? true;
}

/** The capabilities that the task needs, and this sidecar is too old to have. */
export function lackedCapabilities(agent: AgentRecord, { capabilities = [] }: Needs): string[] {
  const isMoot = (name: string): boolean => agent.allowCommands && capabilityRule(name).mootWithCommands;
  return capabilities.filter((name) => !agent.capabilities?.includes(name) && !isMoot(name));
}

function isEligible(agent: AgentRecord, needs: Needs): boolean {
  const allowed = (agent.allowCommands || !needs.needsCommands) && lackedCapabilities(agent, needs).length === 0;
  return agent.present && allowed && whyIdle(agent) === undefined && hasTags(agent, needs);
}

export function rosterOf({ fleet, meta }: Snapshot): Roster {
  return fleet.rosterAt(meta.fleetShape);
}

/** The present agents with the rarest of the tags that it needs. */
function candidates(snapshot: Snapshot, { requires = [] }: Needs): readonly AgentRecord[] {
  const { present, byTag } = rosterOf(snapshot);
  return requires
    .map((tag) => byTag.get(tag) ?? [])
    .reduce((fewest, agents) => (agents.length < fewest.length ? agents : fewest), present);
}

/** Each present, eligible agent with each of `runners` that it can run for this task, circuits aside. */
export function pairsFor(snapshot: Snapshot, needs: Needs, runners: readonly string[]): Pair[] {
  const pairs: Pair[] = [];
  for (const agent of candidates(snapshot, needs)) {
    if (!isEligible(agent, needs)) continue;
    for (const name of runners) {
      const offer = agent.offers.find((each) => each.name === name);
      if (!offer || offer.available === false || offer.slots === 0) continue;
      if (!needs.excluded?.includes(pairKey(agent.name, name))) pairs.push({ agent, offer });
    }
  }
  return pairs;
}

/** A broken machine fails fast, so it always has the free slot. A retry waits for a better one. */
function leastFailedOn(pairs: Pair[], failedOn: readonly string[] | undefined): Pair[] {
  if (!failedOn) return pairs;
  const failures = ({ agent }: Pair): number => failedOn.filter((name) => name === agent.name).length;
  const fewest = pairs.reduce((least, pair) => Math.min(least, failures(pair)), Number.POSITIVE_INFINITY);
  return pairs.filter((pair) => failures(pair) === fewest);
}

export function offersDefault(agent: AgentRecord): boolean {
  return agent.offers.some((offer) => offer.name === DEFAULT_RUNNER);
}

/** With no `wake_command` anywhere, any agent gets the task, so that it fails at once and says what to set. */
function pairsToRefuseDefault(snapshot: Snapshot, needs: Needs): Pair[] {
  if (needs.stages.flat().some((runner) => runner !== DEFAULT_RUNNER)) return [];
  const eligible = candidates(snapshot, needs).filter((agent) => isEligible(agent, needs));
  if (eligible.length === 0 || [...snapshot.fleet.agents.values()].some(offersDefault)) return [];
  const offer = { name: DEFAULT_RUNNER, circuit: false };
  return eligible.map((agent) => ({ agent, offer }));
}

function makePlan(snapshot: Snapshot, needs: Needs): Plan {
  const fresh = needs.stages.map((stage) => stage.filter((runner) => !needs.exhausted?.includes(runner)));
  const behindCircuit: Pair[] = [];
  for (const runners of needs.exhausted ? [...fresh, needs.exhausted] : fresh) {
    const offered = pairsFor(snapshot, needs, runners);
    const admitted = offered.filter(({ agent, offer }) => admitsWork(agent, offer));
    if (admitted.length > 0) return { pairs: leastFailedOn(admitted, needs.failedOn), behindCircuit: [] };
    for (const pair of offered) behindCircuit.push(pair);
  }
  return { pairs: behindCircuit.length > 0 ? [] : pairsToRefuseDefault(snapshot, needs), behindCircuit };
}

export function planOf(snapshot: Snapshot, kind: Planned): Plan {
  const { fleetShape } = snapshot.meta;
  if (kind.plan?.fleetShape !== fleetShape) kind.plan = { fleetShape, value: makePlan(snapshot, kind.needs) };
  return kind.plan.value;
}

export function freeSlots({ agent, offer }: Pair, needs: Needs): number {
  const free = agent.session?.reconciled ? agent.slots - agent.open.length : 0;
  if (free <= 0 || (needs.suspect && agent.open.some((attempt) => attempt.suspect))) return 0;
  if (offer.slots === undefined) return free;
  return Math.min(free, offer.slots - agent.open.filter((attempt) => attempt.runner === offer.name).length);
}

export function mayCostMoney(needs: Needs): boolean {
  return !isFreeRunner(needs.stages[0]?.[0]);
}

export function isOverBudget(snapshot: Snapshot, needs: Needs): boolean {
  return mayCostMoney(needs) && isBudgetSpent(snapshot);
}

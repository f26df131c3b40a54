import { createHash } from 'node:crypto';
import type { RunnerOffer } from '../../../shared/src/messages.js';
import type { AgentRecord, Gate, TaskRecord, Terms } from './model.js';

/** After this many failures on one runner, a task prefers the next. */
export const FAILURES_PER_RUNNER = 2;
/** A task that was aboard this many crashes may be their cause, and is kept apart from other such tasks. */
const CRASHES_TO_SUSPECT = 2;

/** All that decides where a task may run. Tasks with equal needs form one route, and are skipped as a group. */
export interface Needs {
  stages: string[][];
  requires?: string[];
  needsCommands?: true;
  capabilities?: string[];
  gates?: Gate[];
  failedOn?: string[];
  exhausted?: string[];
  excluded?: string[];
  suspect?: true;
}

export interface Pair {
  agent: AgentRecord;
  offer: RunnerOffer;
}

/** Where a route's tasks go, slots aside. It holds until the fleet changes shape. */
export interface Plan {
  pairs: Pair[];
  /** With no pairs: those that only their circuit holds back. */
  behindCircuit: Pair[];
  /** Why no agent will do, worded when first asked for. */
  explanation?: string;
}

export interface QueuePosition {
  priority: number;
  seq: number;
}

export interface Route {
  key: string;
  needs: Needs;
  /** No ready task of the route comes before this position. */
  head: QueuePosition;
  plan?: { fleetShape: number; value: Plan };
}

export function compareQueue(first: QueuePosition, second: QueuePosition): number {
  return second.priority - first.priority || first.seq - second.seq;
}

export function pairKey(agent: string, runner: string): string {
  return `${agent}/${runner}`;
}

export function exhaustedRunners(failures: readonly string[]): string[] {
  const counted = (runner: string): number => failures.filter((each) => each === runner).length;
  return [...new Set(failures)].filter((runner) => counted(runner) >= FAILURES_PER_RUNNER).sort();
}

interface KeyedNeeds {
  key: string;
  needs: Needs;
}

function keyed(needs: Needs): KeyedNeeds {
  return { key: createHash('sha256').update(JSON.stringify(needs)).digest('base64url').slice(0, 14), needs };
}

const firstTryNeeds = new WeakMap<Terms, KeyedNeeds>();

export function needsOf({ terms, state: { setbacks, needsCheckpoints } }: TaskRecord): KeyedNeeds {
  let first = firstTryNeeds.get(terms);
  if (!first) {
    const { stages, requires, needsCommands, capabilities, gates } = terms;
    first = keyed({ stages, requires, needsCommands, capabilities, gates });
    firstTryNeeds.set(terms, first);
  }
  if (needsCheckpoints && !terms.capabilities?.includes('checkpoints')) {
    first = keyed({ ...first.needs, capabilities: [...(terms.capabilities ?? []), 'checkpoints'] });
  }
  if (!setbacks) return first;
  const sorted = (names: readonly string[]): string[] | undefined => (names.length > 0 ? names.toSorted() : undefined);
  return keyed({
    ...first.needs,
    failedOn: sorted(setbacks.agents),
    exhausted: sorted(exhaustedRunners(setbacks.runners)),
    excluded: sorted(setbacks.excluded),
    suspect: setbacks.crashes >= CRASHES_TO_SUSPECT || undefined,
  });
}

/** The routes that may have ready tasks. */
export class Routes {
  readonly all = new Map<string, Route>();
  /** Those not yet found unroutable by the fleet as it is shaped now. */
  private hopeful = new Set<Route>();
  private hopefulShape = -1;

  put(key: string, needs: Needs, head: QueuePosition): Route {
    const route = this.all.get(key) ?? { key, needs, head };
    route.head = head;
    this.all.set(key, route);
    this.hopeful.add(route);
    return route;
  }

  admit(task: TaskRecord): Route {
    const { key, needs } = needsOf(task);
    const route = this.all.get(key);
    if (route && compareQueue(route.head, task) <= 0) return route;
    return this.put(key, needs, { priority: task.priority, seq: task.seq });
  }

  remove(route: Route): void {
    this.all.delete(route.key);
    this.hopeful.delete(route);
  }

  worthTrying(fleetShape: number): ReadonlySet<Route> {
    if (fleetShape !== this.hopefulShape) this.hopeful = new Set(this.all.values());
    this.hopefulShape = fleetShape;
    return this.hopeful;
  }

  setAside(route: Route): void {
    this.hopeful.delete(route);
  }
}

import { createHash } from 'node:crypto';
import type { Capability } from '../../../shared/src/capabilities.js';
import type { Gate, TaskRecord, Terms } from './model.js';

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

function withCapability(known: KeyedNeeds, name: Capability): KeyedNeeds {
  const { capabilities = [] } = known.needs;
  return capabilities.includes(name) ? known : keyed({ ...known.needs, capabilities: [...capabilities, name] });
}

const firstTryNeeds = new WeakMap<Terms, KeyedNeeds>();

export function needsOf({ terms, state: { setbacks, needsCheckpoints, dialogue } }: TaskRecord): KeyedNeeds {
  let first = firstTryNeeds.get(terms);
  if (!first) {
    const { stages, requires, needsCommands, capabilities, gates } = terms;
    first = keyed({ stages, requires, needsCommands, capabilities, gates });
    firstTryNeeds.set(terms, first);
  }
  if (needsCheckpoints) first = withCapability(first, 'checkpoints');
  if (dialogue) first = withCapability(first, 'messages');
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

// closed → open after `circuit_threshold` counted failures in a row, or at once on a usage limit.
// open → half_open when its wait is over. That admits one trial: a success closes it, a counted failure opens it
// again, and anything else leaves room for another trial.
import { backoffMs } from '../../../shared/src/backoff.js';
import { failureRule } from '../../../shared/src/failures.js';
import type { RunnerOffer } from '../../../shared/src/messages.js';
import type { ReportedFailure } from '../../../shared/src/result.js';
import { SHELL_RUNNER } from '../../../shared/src/statuses.js';
import type { Change } from './change.js';
import type { AgentRecord, AttemptRecord, CircuitRecord, RunnerRecord, Setbacks } from './model.js';
import { isoTimeOrNull } from './views.js';

const LONGEST_GUESSED_WAIT_MS = 30 * 60_000;
const SHORTEST_NAMED_WAIT_MS = 1_000;
/** For this long a usage limit costs a task nothing; no wait is longer. */
export const USAGE_LIMIT_GRACE_MS = 7 * 86_400_000;
const REASON_LENGTH = 500;

export function hasCircuit(offer: RunnerOffer | undefined): boolean {
  return offer !== undefined && offer.name !== SHELL_RUNNER && offer.circuit !== false;
}

export function circuitOf(agent: AgentRecord, offer: RunnerOffer | undefined): CircuitRecord | undefined {
  return hasCircuit(offer) ? agent.runners.find((each) => each.name === offer?.name)?.circuit : undefined;
}

export function admitsWork(agent: AgentRecord, offer: RunnerOffer): boolean {
  const state = circuitOf(agent, offer)?.state ?? 'closed';
  if (state !== 'half_open') return state === 'closed';
  return !agent.open.some((attempt) => attempt.trial && attempt.runner === offer.name);
}

export function isUsageLimit(failure: ReportedFailure): boolean {
  return failure.code === 'rate_limited' && failure.from_preset === true;
}

/** Until the reset that the provider named, or else `guessMs`. */
export function usageLimitWaitMs(failure: ReportedFailure, guessMs: number): number {
  if (failure.retry_after_ms === undefined) return Math.min(guessMs, LONGEST_GUESSED_WAIT_MS);
  return Math.ceil(Math.min(Math.max(failure.retry_after_ms, SHORTEST_NAMED_WAIT_MS), USAGE_LIMIT_GRACE_MS));
}

export function moveCircuit(change: Change, agent: AgentRecord, runner: RunnerRecord, next: CircuitRecord): void {
  const from = runner.circuit.state;
  runner.circuit = next;
  change.reshape(agent);
  if (next.retryAt !== undefined) change.sweepBy(next.retryAt);
  change.event({
    type: 'circuit_changed',
    agent: agent.name,
    runner: runner.name,
    from,
    state: next.state,
    retry_at: isoTimeOrNull(next.retryAt),
    reason: next.reason,
  });
}

export function closeCircuit(change: Change, agent: AgentRecord, runner: RunnerRecord): void {
  const closed: CircuitRecord = { state: 'closed', failures: 0, limits: 0 };
  if (runner.circuit.state === 'closed') runner.circuit = closed;
  else moveCircuit(change, agent, runner, closed);
}

/** An attempt that began before the circuit opened says nothing about the runner as it is now. */
export function speaksForCircuit(circuit: CircuitRecord, attempt: AttemptRecord): boolean {
  return circuit.state === 'closed' || (circuit.state === 'half_open' && attempt.trial === true);
}

function counts(failure: ReportedFailure, setbacks: Setbacks): boolean {
  const rule = failureRule(failure.code).circuit;
  if (rule !== 'once_a_task') return rule === 'always' || (rule === 'service_only' && failure.service !== undefined);
  if (setbacks.countedForCircuit) return false;
  setbacks.countedForCircuit = true;
  return true;
}

export function chargeCircuit(
  change: Change,
  attempt: AttemptRecord,
  runner: RunnerRecord,
  failure: ReportedFailure,
  setbacks: Setbacks,
): void {
  const { circuit } = runner;
  const { circuit_reset, circuit_threshold } = change.settings;
  const open = (waitMs: number, limits: number): void => {
    const reason = `${failure.code}: ${failure.message}`.slice(0, REASON_LENGTH);
    const next: CircuitRecord = { state: 'open', failures: 0, limits, retryAt: change.now + waitMs, reason };
    moveCircuit(change, change.fleet.agentOf(attempt), runner, next);
  };
  const speaks = speaksForCircuit(circuit, attempt);
  if (isUsageLimit(failure)) {
    const waitMs = usageLimitWaitMs(failure, backoffMs(circuit.limits, circuit_reset, LONGEST_GUESSED_WAIT_MS));
    if (speaks) open(waitMs, circuit.limits + 1);
    else if (failure.retry_after_ms !== undefined && change.now + waitMs > (circuit.retryAt ?? 0)) {
      open(waitMs, circuit.limits);
    }
  } else if (speaks && counts(failure, setbacks)) {
    if (circuit.state === 'half_open' || ++circuit.failures >= circuit_threshold) open(circuit_reset, 0);
  }
}

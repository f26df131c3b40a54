// What becomes of a task whose current attempt did not succeed.
import { backoffMs } from '../../../shared/src/backoff.js';
import { failureRule } from '../../../shared/src/failures.js';
import type { PendingPush } from '../../../shared/src/landing.js';
import type { ReportedFailure } from '../../../shared/src/result.js';
import type { Failure } from '../../../shared/src/task.js';
import type { Change } from './change.js';
import { hasCircuit, isUsageLimit, USAGE_LIMIT_GRACE_MS, usageLimitWaitMs } from './circuit.js';
import type { AttemptRecord, Setbacks, TaskRecord, Terms } from './model.js';
import { exhaustedRunners, FAILURES_PER_RUNNER, needsOf, pairKey } from './needs.js';
import { pairsFor } from './routing.js';
import { endTask, readyIfDue, setStatus } from './transitions.js';

const FREE_REQUEUES = 10;
const STALE_REQUEUES = 1_000;
/** Beyond its retries, for a landing whose push has an unknown outcome. With the usual backoff that is about 45 minutes. */
const FURTHER_LOOKS = 12;
const LONGEST_BACKOFF_MS = 5 * 60_000;
const JITTER_SHARE = 0.25;
const MESSAGE_LENGTH = 8_192;

/** A failure, or an operator's order to give up on the attempt, which costs the task no retry. */
export type Setback = ReportedFailure & { byOperator?: true };

export function classify(terms: Terms, { code, message }: ReportedFailure, exitCode?: number | null): Failure {
  const notWorthRetry = code === 'exit_code' && terms.retryExitCodes?.includes(exitCode ?? -1) === false;
  return {
    code,
    class: notWorthRetry ? 'deterministic' : failureRule(code).class,
    message: message.slice(0, MESSAGE_LENGTH),
  };
}

export function setbacksOf(task: TaskRecord): Setbacks {
  task.state.setbacks ??= { freeRequeues: 0, agents: [], runners: [], excluded: [], crashes: 0 };
  return task.state.setbacks;
}

/** The jitter comes from the task's number, which spreads tasks out and keeps the rule free of chance. */
function retryWaitMs({ seq, terms, state }: TaskRecord): number {
  const spread = (Math.imul(seq + state.generation * 7_919, 0x9e3779b1) >>> 0) / 2 ** 32;
  const firstMs = terms.backoffMs * (1 + JITTER_SHARE * spread);
  return Math.round(backoffMs(state.retryCount - 1, firstMs, Math.max(LONGEST_BACKOFF_MS, terms.backoffMs)));
}

function requeue(change: Change, task: TaskRecord, reason: string, free: boolean, waitMs: number): void {
  const { state } = task;
  setStatus(change, task, 'queued');
  state.notBefore = waitMs > 0 ? change.now + waitMs : undefined;
  const failure = state.failure?.code === reason ? state.failure : undefined;
  change.taskEvent(task, 'requeued', { reason, free, failure, retry_count: state.retryCount });
  readyIfDue(change, task);
}

/** For a cause that cannot repeat without a person's act, and so needs no allowance. */
export function carryOn(change: Change, task: TaskRecord, reason: 'budget' | 'escalated'): void {
  task.state.failure = undefined;
  requeue(change, task, reason, true, 0);
}

/** Requeues without using a retry, if the task has such requeues left. */
export function requeueFree(change: Change, task: TaskRecord, reason: string): boolean {
  const setbacks = setbacksOf(task);
  if (setbacks.freeRequeues >= FREE_REQUEUES) return false;
  setbacks.freeRequeues++;
  requeue(change, task, reason, true, 0);
  return true;
}

/**
 * After a backup is restored, a sidecar refuses each generation that it has seen already. That is no fault of the
 * task's, and ends once the generations have caught up, so it has an allowance of its own.
 */
export function requeueStale(change: Change, task: TaskRecord): boolean {
  const setbacks = setbacksOf(task);
  setbacks.stale = (setbacks.stale ?? 0) + 1;
  if (setbacks.stale > STALE_REQUEUES) return false;
  requeue(change, task, 'stale_assignment', true, 0);
  return true;
}

/** A usage limit is no fault of the task's: it falls back, or waits for the circuit. */
function outwaitLimit(change: Change, task: TaskRecord, attempt: AttemptRecord, failure: ReportedFailure): boolean {
  const setbacks = setbacksOf(task);
  setbacks.limitedSince ??= change.now;
  const limitedMs = change.now - setbacks.limitedSince;
  if (limitedMs >= USAGE_LIMIT_GRACE_MS) return false;
  let waitMs = 0;
  if (!hasCircuit(change.fleet.agentOf(attempt).offers.find((offer) => offer.name === attempt.runner))) {
    // With no circuit to hold it back, the task tries its other runners once, and then does its own waiting.
    const isNews = !exhaustedRunners(setbacks.runners).includes(attempt.runner);
    if (isNews) setbacks.runners.push(...Array<string>(FAILURES_PER_RUNNER).fill(attempt.runner));
    if (!isNews || task.terms.stages.flat().length === 1) {
      waitMs = usageLimitWaitMs(failure, change.settings.circuit_reset + limitedMs);
    }
  }
  requeue(change, task, failure.code, true, waitMs);
  return true;
}

/** The machine may be at fault, so the task goes elsewhere if there is an elsewhere. */
function tryElsewhere(change: Change, task: TaskRecord, attempt: AttemptRecord, code: string): boolean {
  if (attempt.trial) return requeueFree(change, task, code);
  const setbacks = setbacksOf(task);
  const excluded = [...setbacks.excluded, pairKey(attempt.agent, attempt.runner)];
  const others = pairsFor(change, { ...needsOf(task).needs, excluded }, task.terms.stages.flat());
  if (others.length === 0) return false;
  setbacks.excluded = excluded;
  return requeueFree(change, task, code);
}

function isFree(change: Change, task: TaskRecord, attempt: AttemptRecord, failure: Setback): boolean {
  if (failure.byOperator) {
    // Each one takes a person's order, so it needs no allowance.
    requeue(change, task, failure.code, true, 0);
    return true;
  }
  if (isUsageLimit(failure)) return outwaitLimit(change, task, attempt, failure);
  if (failure.code === 'wake_timeout') return requeueFree(change, task, failure.code);
  return failureRule(failure.code).local && tryElsewhere(change, task, attempt, failure.code);
}

function unknownOutcome({ commit, branch }: PendingPush, last: ReportedFailure): ReportedFailure {
  const message = `It is not known whether ${commit} reached ${branch}, since no attempt could look. A retry looks again. The last one said: ${last.message}`;
  return { code: 'landing_unknown', message };
}

/** `attempt` has been closed with its `failure`. */
export function failTask(change: Change, task: TaskRecord, attempt: AttemptRecord, reported: ReportedFailure): void {
  const { state } = task;
  state.failure = attempt.failure;
  if (isFree(change, task, attempt, reported)) return;
  const pending = state.lands?.pending;
  const isFinal = !pending && state.failure?.class === 'deterministic';
  if (isFinal || state.retryCount >= task.terms.maxRetries + (pending ? FURTHER_LOOKS : 0)) {
    if (pending) state.failure = classify(task.terms, unknownOutcome(pending, reported));
    endTask(change, task, isFinal ? 'failed' : 'dead_letter');
    return;
  }
  const setbacks = setbacksOf(task);
  setbacks.agents.push(attempt.agent);
  if (reported.code === 'agent_lost') setbacks.crashes++;
  else setbacks.runners.push(attempt.runner);
  state.retryCount++;
  const batch = change.editBatch(task);
  if (batch) batch.state.retries++;
  const askedMs = reported.code === 'forge_unavailable' && reported.retry_after_ms ? usageLimitWaitMs(reported, 0) : 0;
  requeue(change, task, reported.code, false, Math.max(retryWaitMs(task), askedMs));
}

/** Undoes what `failTask` charged for an agent that was not lost after all. */
export function refundLoss(change: Change, task: TaskRecord): void {
  const setbacks = setbacksOf(task);
  setbacks.agents.pop();
  setbacks.crashes--;
  task.state.retryCount--;
  task.state.failure = undefined;
  task.state.notBefore = undefined;
  const batch = change.editBatch(task);
  if (batch) batch.state.retries--;
}

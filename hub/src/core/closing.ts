// An attempt closes once: by its sidecar's report, or because the hub gives up on it.
import type { AttemptOutcome, AttemptReport, ReportedFailure, Usage } from '../../../shared/src/result.js';
import { isEnded, isFreeRunner } from '../../../shared/src/statuses.js';
import { fillUsage, NO_USAGE } from '../../../shared/src/usage.js';
import { markStarted, reachIteration } from './assignment.js';
import { noteResult } from './attention.js';
import { batchOf, hasReachedCap, withCapWarning } from './cap.js';
import type { Change } from './change.js';
import { chargeCircuit, closeCircuit, hasCircuit, speaksForCircuit } from './circuit.js';
import { awaitAnswer, questionIn, settleHeard, withMissedWarning } from './dialogue.js';
import { callsForAgentic } from './escalation.js';
import { noteFailure, noteSuccess, runnerRecord } from './health.js';
import { countAsWaste } from './ledger.js';
import { leavesWork } from './lineage.js';
import type { AttemptRecord, TaskRecord } from './model.js';
import { carryOn, classify, failTask, requeueFree, requeueStale, setbacksOf } from './retries.js';
import { setUsage } from './spend.js';
import { recordExecution, recordLostWork, setWaste } from './telemetry.js';
import { endTask, tellDependents } from './transitions.js';

const NEVER_STARTED = new Set(['no_wake_command', 'wake_failed']);
const UNEXPLAINED: ReportedFailure = { code: 'exit_code', message: 'The sidecar reported a failure and gave no cause' };

function ranFor(attempt: AttemptRecord, until: number, report?: AttemptReport): number {
  return Math.round(report?.duration_ms ?? Math.max(0, until - (attempt.startedAt ?? attempt.assignedAt)));
}

function close(change: Change, task: TaskRecord, attempt: AttemptRecord, outcome: AttemptOutcome, ranMs: number): void {
  const agent = change.fleet.agentOf(attempt);
  change.fleet.removeAttempt(attempt);
  change.writes.agents.add(agent);
  if (attempt.trial) change.reshape(agent);
  attempt.outcome = outcome;
  attempt.finishedAt = change.now;
  if (attempt.cancelReason || outcome === 'cancelled')
    countAsWaste(change, attempt, attempt.startedAt === undefined ? 0 : ranMs);
  if (!change.writes.attempts.has(attempt)) change.writes.attempts.set(attempt, undefined);
  const batch = change.editBatch(task);
  if (batch) batch.state.runTimeMs += ranMs;
  // A follow-up may be waiting for the work of this cancelled attempt.
  if (isEnded(task.status)) tellDependents(change, task);
}

/** A lost attempt may have spent more since its last word, or before its first. */
function doubtCost(change: Change, task: TaskRecord, attempt: AttemptRecord): void {
  const mayHaveSpent = attempt.startedAt !== undefined && !isFreeRunner(attempt.runner);
  if (attempt.usage || mayHaveSpent)
    setUsage(change, task, attempt, { ...NO_USAGE, ...attempt.usage, cost_complete: false });
}

function isOnlyADoubt(usage: Usage | undefined): boolean {
  return usage?.cost_complete === false && usage.cost_usd === null && usage.input_tokens + usage.output_tokens === 0;
}

function keepReport(change: Change, task: TaskRecord, attempt: AttemptRecord, report: AttemptReport): void {
  attempt.reported = true;
  if (leavesWork(report.result)) attempt.leftWork = true;
  attempt.phases = report.phases;
  attempt.lastLogSeq = report.last_seq;
  change.writes.attempts.set(attempt, report.result ?? undefined);
  if (report.usage || isOnlyADoubt(attempt.usage)) setUsage(change, task, attempt, fillUsage(report.usage));
  if (report.failure?.code === 'agent_lost') doubtCost(change, task, attempt);
  for (const execution of report.executions ?? []) recordExecution(change, task, attempt, execution);
}

function fail(change: Change, task: TaskRecord, attempt: AttemptRecord, failure: ReportedFailure, ranMs: number): void {
  const agent = change.fleet.agentOf(attempt);
  const runner = runnerRecord(agent, attempt.runner);
  const early = failure.terminated_early === true;
  noteFailure(runner.health, change.now, failure.code, ranMs, early);
  if (hasCircuit(agent.offers.find((offer) => offer.name === attempt.runner))) {
    chargeCircuit(change, attempt, runner, failure, setbacksOf(task));
  }
  const batch = change.editBatch(task);
  if (batch && early) batch.state.earlyTerminations++;
  failTask(change, task, attempt, failure);
}

function creditRunner(change: Change, attempt: AttemptRecord): void {
  const agent = change.fleet.agentOf(attempt);
  const runner = runnerRecord(agent, attempt.runner);
  noteSuccess(runner.health, change.now);
  if (speaksForCircuit(runner.circuit, attempt)) closeCircuit(change, agent, runner);
}

/** A requeue that is free while the task has such left, and after that the failure that it amounts to. */
function handBack(change: Change, task: TaskRecord, attempt: AttemptRecord, reason: string, code: string): void {
  if (requeueFree(change, task, reason)) return;
  const failure = { code, message: `The task came back unfinished too often, last from ${attempt.agent} (${reason})` };
  attempt.failure = classify(task.terms, failure);
  failTask(change, task, attempt, failure);
}

function escalate(change: Change, task: TaskRecord, attempt: AttemptRecord): void {
  attempt.escalated = true;
  task.state.escalated = true;
  carryOn(change, task, 'escalated');
}

/** A sidecar also pauses when it cannot ask the hub. That may repeat for ever, so it uses the allowance. */
function pause(change: Change, task: TaskRecord, attempt: AttemptRecord): void {
  attempt.paused = true;
  if (hasReachedCap(batchOf(change, task))) carryOn(change, task, 'budget');
  else handBack(change, task, attempt, 'budget', 'agent_lost');
}

function discard(change: Change, task: TaskRecord, attempt: AttemptRecord, report: AttemptReport): void {
  const ranMs = ranFor(attempt, attempt.finishedAt ?? change.now, report);
  attempt.stale = true;
  recordLostWork(change, attempt, ranMs, `ended as ${report.outcome}, too late to count`);
  setWaste(change, attempt, ranMs, attempt.usage?.cost_usd ?? 0);
  const { generation, agent } = attempt;
  change.taskEvent(task, 'stale_result_discarded', { generation, agent, outcome: report.outcome });
}

/** Stores the first report of an attempt that the hub had already closed. Its task does not change. */
export function keepStaleReport(change: Change, attempt: AttemptRecord, report: AttemptReport): void {
  const task = change.task(attempt.taskSeq);
  keepReport(change, task, attempt, report);
  const neverRan = report.outcome === 'cancelled' && !report.result && !report.executions?.length && !report.usage;
  if (neverRan) attempt.stale = true;
  else discard(change, task, attempt, report);
}

export function closeByReport(change: Change, attempt: AttemptRecord, reported: AttemptReport): void {
  const task = change.task(attempt.taskSeq);
  const { outcome } = reported;
  const succeeded = outcome === 'completed' || outcome === 'partial_pass';
  const isPaused = outcome === 'released' && reported.paused === true;
  const escalates = callsForAgentic(task, attempt, reported);
  const priced = succeeded ? withCapWarning(change, task, attempt, reported) : reported;
  const report = succeeded && !escalates ? withMissedWarning(task, priced) : priced;
  const { result } = report;
  const failure = outcome === 'failed' ? (report.failure ?? UNEXPLAINED) : undefined;
  const question = questionIn(task, report);
  if (succeeded || question || (failure ? !NEVER_STARTED.has(failure.code) : result)) {
    markStarted(change, attempt, attempt.assignedAt);
  }
  if ((result?.iterations ?? 0) > 1) reachIteration(change, attempt, result?.iterations ?? 0);
  const ranMs = ranFor(attempt, change.now, report);
  keepReport(change, task, attempt, report);
  close(change, task, attempt, outcome, ranMs);
  if (failure) attempt.failure = classify(task.terms, failure, result?.exit_code);
  // A restarted sidecar reports this itself, once it has saved what the attempt left.
  if (failure?.code === 'agent_lost') recordLostWork(change, attempt, ranMs, `was lost (${failure.code})`);
  const isHandedBack = outcome === 'released' && !question && !isPaused;
  const leavesNothing = isHandedBack && attempt.startedAt !== undefined && !result?.base_commit;
  // A landing that finds a conflict or a failed check has done its job.
  const isJudgement = task.state.lands !== undefined && attempt.failure?.class === 'deterministic';
  if ((failure && !isJudgement && !escalates) || leavesNothing)
    setWaste(change, attempt, ranMs, attempt.usage?.cost_usd ?? 0);
  if (attempt.cancelReason) {
    if (succeeded) discard(change, task, attempt, report);
    return;
  }
  if (succeeded && !result) change.writes.attempts.set(attempt, {});
  if (succeeded || result) {
    task.resultGeneration = attempt.generation;
    noteResult(task, result);
  }
  if (succeeded || question || isPaused) {
    creditRunner(change, attempt);
    settleHeard(task, report);
  }
  if (escalates) escalate(change, task, attempt);
  else if (succeeded) endTask(change, task, outcome);
  else if (isPaused) pause(change, task, attempt);
  else if (question) awaitAnswer(change, task, attempt, question);
  else if (failure) fail(change, task, attempt, failure, ranMs);
  else handBack(change, task, attempt, 'released', 'agent_lost');
}

/** Gives up on an attempt that has not reported. It worked until `workedUntil`, as far as the hub knows. */
export function closeAsLost(
  change: Change,
  attempt: AttemptRecord,
  failure: ReportedFailure,
  workedUntil: number,
): void {
  const task = change.task(attempt.taskSeq);
  const ranMs = ranFor(attempt, workedUntil);
  close(change, task, attempt, attempt.cancelReason ? 'cancelled' : 'failed', ranMs);
  doubtCost(change, task, attempt);
  if (attempt.cancelReason) return;
  attempt.failure = classify(task.terms, failure);
  if (failure.code === 'wake_timeout') countAsWaste(change, attempt, 0);
  else {
    recordLostWork(change, attempt, ranMs, `was lost (${failure.code})`);
    setWaste(change, attempt, ranMs, attempt.usage?.cost_usd ?? 0);
  }
  fail(change, task, attempt, failure, ranMs);
}

/** Closes an attempt that its sidecar never began: it did not arrive, or was refused as older than one seen there. */
export function closeAsUnstarted(
  change: Change,
  attempt: AttemptRecord,
  reason: 'never_arrived' | 'stale_assignment',
): void {
  const task = change.task(attempt.taskSeq);
  close(change, task, attempt, attempt.cancelReason ? 'cancelled' : 'released', 0);
  if (attempt.cancelReason || (reason === 'stale_assignment' && requeueStale(change, task))) return;
  handBack(change, task, attempt, reason, 'wake_timeout');
}

import { Refusal } from '../../../shared/src/problem.js';
import { isEnded } from '../../../shared/src/statuses.js';
import type { Failure } from '../../../shared/src/task.js';
import type { Change } from './change.js';
import { awaitDependencies, describeTask, hasFailedItsDependents } from './dependencies.js';
import { whyNoLandingAgain } from './landing.js';
import { countAsWaste } from './ledger.js';
import type { AgentRecord, AttemptRecord, TaskRecord } from './model.js';
import { hasSpentItsBudget } from './spend.js';
import { endTask, setStatus } from './transitions.js';

export function sendCancel(
  change: Change,
  agent: AgentRecord,
  taskId: string,
  generation: number,
  reason: string,
): void {
  change.send(agent, { type: 'task_cancel', task_id: taskId, generation, reason });
}

/** Says that the attempt's task has a message to fetch, if it has. */
export function sendTold(change: Change, agent: AgentRecord, { taskId, generation, told }: AttemptRecord): void {
  if (told === undefined || !agent.session?.reconciled) return;
  change.send(agent, { type: 'task_told', task_id: taskId, generation, last_message: told });
}

/** Sends again each cancel that the agent has yet to answer, and word of each message that no checkpoint holds. */
export function resendOrders(change: Change, agent: AgentRecord): void {
  if (!agent.session?.reconciled) return;
  for (const attempt of agent.open) {
    const { taskId, generation, cancelReason } = attempt;
    if (cancelReason) sendCancel(change, agent, taskId, generation, cancelReason);
    else sendTold(change, agent, attempt);
  }
  if (agent.unanswered) sendCancel(change, agent, agent.unanswered.taskId, agent.unanswered.generation, 'wake_timeout');
}

/** Ends the task at once. Its attempt keeps its slot and its gates until the sidecar has stopped it. */
export function cancelTask(change: Change, task: TaskRecord, cause?: Failure): void {
  if (isEnded(task.status)) throw new Refusal('conflict', `Task ${task.id} has already ended as ${task.status}`);
  const pending = task.state.lands?.pending;
  if (pending) {
    const message = `It is too late to cancel the landing ${task.id}: its commit may have reached ${pending.branch} already, so the repository decides how it ends`;
    throw new Refusal('conflict', message);
  }
  if (cause) task.state.failure = cause;
  for (const attempt of change.fleet.attemptsOf(task.id)) {
    const agent = change.fleet.agentOf(attempt);
    attempt.cancelReason ??= cause?.code ?? 'cancelled';
    countAsWaste(change, attempt, 0);
    change.writes.agents.add(agent);
    if (agent.session?.reconciled) sendCancel(change, agent, task.id, attempt.generation, attempt.cancelReason);
  }
  endTask(change, task, 'cancelled');
}

/** The tasks in `waitsFor`, and those of a landing's work, must be loaded, as far as they still exist. */
export function whyNoRetry(change: Change, task: TaskRecord): string | undefined {
  if (!isEnded(task.status)) return `Task ${task.id} is still ${task.status}; only an ended task can be retried`;
  if (task.status === 'completed') return `Task ${task.id} has completed; submit it again, or follow it up`;
  if (task.state.lands) return whyNoLandingAgain(change, task, task.state.lands);
  for (const seq of task.state.waitsFor ?? []) {
    const dependency = change.tasks.get(seq);
    if (!dependency) return `Task ${task.id} depends on a task that is no longer kept; submit it again`;
    if (hasFailedItsDependents(dependency)) {
      return `Task ${task.id} depends on ${describeTask(dependency)}, which ended as ${dependency.status}; retry that first`;
    }
  }
  return undefined;
}

/** `maxCostUsd` is the limit that the retry would have. */
export function whyNoBudget(task: TaskRecord, maxCostUsd: number | undefined): string | undefined {
  if (!hasSpentItsBudget(task, maxCostUsd)) return undefined;
  const spent = `Task ${task.id} has cost $${task.state.usage?.usd}, and its max_cost_usd is ${maxCostUsd}`;
  return `${spent}, so a retry could do nothing. Give the retry a higher max_cost_usd (--max-cost-usd), which covers all attempts`;
}

export function retryTask(change: Change, task: TaskRecord, isFresh = false): void {
  const refusal = whyNoRetry(change, task);
  if (refusal) throw new Refusal('conflict', refusal);
  const { state } = task;
  if (state.review?.verdict === 'rejected') state.finalRejections = (state.finalRejections ?? 0) + 1;
  setStatus(change, task, 'queued');
  task.finishedAt = null;
  // A task that never ran keeps its schedule; a backoff is forgotten.
  if (state.generation > 0) state.notBefore = undefined;
  // An attempt's failure stays until a later one ends. The cause of a cancel is over.
  if (state.generation === 0 || state.failure?.code === 'batch_timeout') state.failure = undefined;
  if (isFresh) state.freshAfter = state.generation;
  state.needsCheckpoints = undefined;
  // They were for the result that the retry replaces.
  Object.assign(state, { landingId: undefined, landed: undefined, pullRequest: undefined });
  state.retryCount = 0;
  state.notifiedUpTo = undefined;
  change.toPropagate.delete(task);
  change.taskEvent(task, 'requeued', { reason: 'retry', retry_count: 0, retry_budget_reset: true });
  const dependencies = (state.waitsFor ?? []).map((seq) => change.task(seq));
  awaitDependencies(change, task, dependencies);
}

import { batchOf } from './cap.js';
import type { Change } from './change.js';
import { circuitOf } from './circuit.js';
import { presentSpec, timeoutMsOf } from './escalation.js';
import { hasContext, takesCheckpoints } from './lineage.js';
import { count } from './meta.js';
import type { AttemptRecord, TaskRecord } from './model.js';
import type { Needs } from './needs.js';
import type { Assignment } from './outgoing.js';
import type { Pair } from './routes.js';
import { isFallback } from './terms.js';
import { setStatus } from './transitions.js';

export function assign(change: Change, task: TaskRecord, { agent, offer }: Pair, needs: Needs): AttemptRecord {
  const { state, terms } = task;
  const trial = circuitOf(agent, offer)?.state === 'half_open';
  const attempt: AttemptRecord = {
    taskSeq: task.seq,
    taskId: task.id,
    generation: ++state.generation,
    agent: agent.name,
    runner: offer.name,
    sandbox: offer.sandbox || undefined,
    assignedAt: change.now,
    timeoutMs: timeoutMsOf(task),
    stuckAfterMs: terms.stuckAfterMs,
    gates: terms.gates?.map((gate) => gate.key),
    trial: trial || undefined,
    suspect: needs.suspect,
  };
  change.fleet.addAttempt(attempt);
  change.writes.assigned.push(attempt);
  change.writes.agents.add(agent);
  if (trial) change.reshape(agent);
  const fallsBack = isFallback(terms, offer.name) && task.runner !== offer.name;
  const batch = change.editBatch(task);
  if (batch && fallsBack) batch.state.fallbacks++;
  setStatus(change, task, 'assigned');
  task.agent = agent.name;
  task.runner = offer.name;
  count(change, 'started', 1);
  count(change, 'waitMs', Math.max(0, change.now - (state.readyAt ?? change.now)));
  change.taskEvent(task, 'assigned', { agent: agent.name, runner: offer.name });
  change.sweepBy(change.now + change.settings.wake_timeout);
  return attempt;
}

/** Most specs are sent as they are stored, and never parsed. */
function specFor(task: TaskRecord, { runner }: AttemptRecord, stored: string): string {
  const dropsModel = task.terms.model !== undefined && isFallback(task.terms, runner);
  if (!dropsModel && !task.state.escalated) return stored;
  return JSON.stringify({ ...presentSpec(task, JSON.parse(stored)), ...(dropsModel && { model: undefined }) });
}

export function assignMessage(change: Change, attempt: AttemptRecord, specText: string): Assignment {
  const task = change.task(attempt.taskSeq);
  const { terms, state } = task;
  const batch = batchOf(change, task);
  return {
    type: 'task_assign',
    task_id: task.id,
    generation: attempt.generation,
    runner: attempt.runner,
    timeout_ms: attempt.timeoutMs,
    specText: specFor(task, attempt, specText),
    spent_usd: state.usage?.usd,
    has_context: hasContext(terms, attempt) || undefined,
    checkpoints: takesCheckpoints(change.fleet.agentOf(attempt)) || undefined,
    batch_has_cap: batch && batch.state.maxCostUsd !== undefined,
    last_message: state.dialogue?.last,
  };
}

export function markStarted(change: Change, attempt: AttemptRecord, at: number): void {
  if (attempt.startedAt !== undefined) return;
  attempt.startedAt = at;
  change.writes.agents.add(change.fleet.agentOf(attempt));
  if (attempt.cancelReason) return;
  const task = change.task(attempt.taskSeq);
  setStatus(change, task, 'running');
  task.state.startedAt ??= at;
  change.taskEvent(task, 'started');
}

/** Writes an event for each iteration up to `iteration`, those whose word was lost on the way included. */
export function reachIteration(change: Change, attempt: AttemptRecord, iteration: number): void {
  for (let next = (attempt.iteration ?? 0) + 1; next <= iteration; next++) {
    attempt.iteration = next;
    if (attempt.cancelReason) continue;
    change.taskEvent(change.task(attempt.taskSeq), 'iteration_started', {
      iteration: next,
      retry_budget_reset: next > 1,
    });
  }
}

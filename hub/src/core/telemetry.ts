// Runtime events, friction events and waste. They are written with the result that causes them, so exactly once.
import type { Execution } from '../../../shared/src/result.js';
import { roundUsd } from '../../../shared/src/usage.js';
import type { Change } from './change.js';
import { countAsWaste } from './ledger.js';
import type { AttemptRecord, TaskRecord } from './model.js';
import { isFallback } from './terms.js';
import { isoTime } from './views.js';

const STATUS_CODES: Record<Execution['outcome'], number> = {
  ok: 200,
  empty: 200,
  failed: 500,
  stopped: 500,
  timeout: 504,
};
const FRICTION: Partial<Record<Execution['outcome'], string>> = {
  empty: 'succeeded with no output',
  failed: 'failed',
  timeout: 'timed out',
};

function addFriction(change: Change, taskId: string, blockType: string, lostMs: number, notes: string): void {
  change.writes.frictionEvents.push({
    stage: 'agent_runner',
    block_type: blockType,
    energy_loss_estimate: roundUsd((lostMs / 1_000) * change.settings.time_cost_per_second),
    status: 'resolved',
    resolved_at: isoTime(change.now),
    task_id: taskId,
    notes,
  });
}

function askedModel({ terms }: TaskRecord, runner: string): string | undefined {
  return isFallback(terms, runner) ? undefined : terms.model;
}

/** Of the task's latest attempt. Only the sidecar knows a runner's default, so its word comes first. */
export function modelOf(task: TaskRecord): string | undefined {
  const { ranModel, generation } = task.state;
  if (ranModel?.generation === generation) return ranModel.name;
  return task.runner === null ? undefined : askedModel(task, task.runner);
}

export function recordExecution(change: Change, task: TaskRecord, attempt: AttemptRecord, run: Execution): void {
  const { terms, state } = task;
  if (run.model && attempt.generation === state.generation) {
    state.ranModel = { name: run.model, generation: attempt.generation };
    change.writes.tasks.add(task);
  }
  change.writes.runtimeEvents.push({
    source: 'worker',
    endpoint: `tool:${run.tool}`,
    runtime_ms: run.runtime_ms,
    status_code: STATUS_CODES[run.outcome],
    idea_id: terms.ideaId ?? change.settings.idea_id,
    metadata: {
      task_id: task.id,
      task_type: terms.type ?? null,
      model: run.model ?? askedModel(task, attempt.runner) ?? null,
      returncode: run.exit_code,
      output_len: run.output_len,
      generation: attempt.generation,
      agent: attempt.agent,
    },
  });
  const what = FRICTION[run.outcome];
  if (!what) return;
  const notes = `${run.summary} ${what} (returncode=${run.exit_code ?? 'none'})`;
  addFriction(change, task.id, 'tool_failure', run.runtime_ms, notes);
}

/** Call it before `setWaste`: an attempt that is first lost and then stale has one such event. */
export function recordLostWork(change: Change, attempt: AttemptRecord, lostMs: number, why: string): void {
  if (attempt.waste) return;
  addFriction(change, attempt.taskId, 'lost_work', lostMs, `Attempt ${attempt.generation} on ${attempt.agent} ${why}`);
}

/** Replaces what an attempt that failed or was lost has wasted. Only such waste can open an issue. */
export function setWaste(change: Change, attempt: AttemptRecord, ms: number, usd: number): void {
  countAsWaste(change, attempt, ms);
  attempt.waste = { ms, usd };
  change.writes.waste.add(attempt);
}

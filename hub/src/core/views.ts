// Records as the API shows them.
import type { Batch } from '../../../shared/src/batch.js';
import type { Checkpoint } from '../../../shared/src/checkpoint.js';
import type { TaskMessage } from '../../../shared/src/dialogue.js';
import type { Changes, TaskResult } from '../../../shared/src/result.js';
import { isEnded } from '../../../shared/src/statuses.js';
import { type Attempt, HIDDEN_VALUE, type Task, type Waiting } from '../../../shared/src/task.js';
import type { TaskSpec } from '../../../shared/src/task-spec.js';
import { NO_USAGE } from '../../../shared/src/usage.js';
import { holdsTasksBack } from './cap.js';
import { presentSpec, type StoredSpec } from './escalation.js';
import type { AttemptRecord, BatchRecord, MessageRecord, TaskRecord } from './model.js';
import { usageOf } from './spend.js';

const BRIEF_LENGTH = 300;
const BRIEF_PATHS = 5;

export function isoTime(time: number): string {
  return new Date(time).toISOString();
}

export function isoTimeOrNull(time: number | null | undefined): string | null {
  return time === null || time === undefined ? null : isoTime(time);
}

export function fillResult(result: Partial<TaskResult>): TaskResult {
  return {
    output: result.output ?? '',
    exit_code: result.exit_code ?? null,
    truncated: result.truncated ?? false,
    data: result.data ?? null,
    verification: result.verification ?? null,
    iterations: result.iterations ?? 1,
    warnings: result.warnings ?? [],
    session_id: result.session_id ?? null,
    base_commit: result.base_commit ?? null,
    branch: result.branch ?? null,
    changes: result.changes ?? null,
    ...(result.own_changes && { own_changes: result.own_changes }),
    ...(result.pull_request && { pull_request: result.pull_request }),
    ...(result.landing && { landing: result.landing }),
  };
}

function withoutEnvValues(spec: TaskSpec): TaskSpec {
  if (!spec.env) return spec;
  return { ...spec, env: Object.fromEntries(Object.keys(spec.env).map((name) => [name, HIDDEN_VALUE])) };
}

export function taskView(
  task: TaskRecord,
  spec: StoredSpec,
  result: Partial<TaskResult> | undefined,
  waiting: Waiting | null,
): Task {
  const { state } = task;
  return {
    id: task.id,
    status: task.status,
    assignment_generation: state.generation,
    retry_count: state.retryCount,
    agent: task.agent,
    runner: task.runner,
    batch_id: task.terms.batchId ?? null,
    submitted_by: state.submittedBy,
    spec: withoutEnvValues(presentSpec(task, spec)),
    ...(spec.auto && { assessment: spec.auto.assessment }),
    waiting,
    question: state.question?.text ?? null,
    ...(state.question && { question_id: state.question.id, question_expires_at: isoTime(state.question.expiresAt) }),
    ...(state.dialogue && { messages: state.dialogue.last }),
    result: result ? fillResult(state.pullRequest ? { ...result, pull_request: state.pullRequest } : result) : null,
    failure: state.failure ?? null,
    attention: task.attention ?? [],
    review: state.review ? { ...state.review, at: isoTime(state.review.at) } : null,
    ...(state.landingId && { landing_id: state.landingId }),
    ...(state.landed && { landed: { ...state.landed, at: isoTime(state.landed.at) } }),
    ...(state.lands?.fixId && { fix_id: state.lands.fixId }),
    usage: usageOf(state.usage),
    created_at: isoTime(task.createdAt),
    started_at: isoTimeOrNull(state.startedAt),
    finished_at: isoTimeOrNull(task.finishedAt),
  };
}

type NewsField = 'id' | 'status' | 'assignment_generation' | 'retry_count' | 'agent' | 'runner' | 'batch_id';
export type TaskNews = Pick<Task, NewsField | 'failure' | 'attention' | 'usage'> & { name: string | null };

/** What a webhook says of a task. */
export function taskNews({ id, status, agent, runner, attention, terms, state }: TaskRecord): TaskNews {
  return {
    id,
    name: state.name ?? null,
    status,
    assignment_generation: state.generation,
    retry_count: state.retryCount,
    agent,
    runner,
    batch_id: terms.batchId ?? null,
    failure: state.failure ?? null,
    attention: attention ?? [],
    usage: usageOf(state.usage),
  };
}

function withFewPaths(changes: Changes): Changes {
  return { ...changes, paths: changes.paths.slice(0, BRIEF_PATHS) };
}

export function briefly(task: Task): Task {
  const { input: _input, output_schema: _schema, ...spec } = task.spec;
  const { result } = task;
  return {
    ...task,
    spec: { ...spec, prompt: spec.prompt?.slice(0, BRIEF_LENGTH) },
    result: result && {
      ...result,
      output: result.output.slice(-BRIEF_LENGTH),
      truncated: result.truncated || result.output.length > BRIEF_LENGTH,
      data: null,
      verification: result.verification && { passed: result.verification.passed, checks: [] },
      changes: result.changes && withFewPaths(result.changes),
      ...(result.own_changes && { own_changes: withFewPaths(result.own_changes) }),
    },
  };
}

export function attemptView(
  attempt: AttemptRecord,
  result: Partial<TaskResult> | undefined,
  checkpoint?: Checkpoint,
): Attempt {
  return {
    generation: attempt.generation,
    agent: attempt.agent,
    runner: attempt.runner,
    sandbox: attempt.sandbox ?? false,
    outcome: attempt.outcome ?? null,
    ...(attempt.questionId && { question_id: attempt.questionId }),
    ...(attempt.paused && { paused: true }),
    ...(attempt.escalated && { escalated: true }),
    ...(attempt.corrected && { reported_cost_usd: attempt.corrected.reportedUsd }),
    stale: attempt.stale ?? false,
    phase: attempt.outcome ? null : (attempt.phase ?? null),
    iteration: attempt.iteration ?? 1,
    failure: attempt.failure ?? null,
    result: result ? fillResult(result) : null,
    usage: attempt.usage ?? NO_USAGE,
    phases: attempt.phases ?? [],
    ...(checkpoint && { checkpoint }),
    assigned_at: isoTime(attempt.assignedAt),
    started_at: isoTimeOrNull(attempt.startedAt),
    finished_at: isoTimeOrNull(attempt.finishedAt),
  };
}

function deliveryOf({ status, state }: TaskRecord, { id, kind }: MessageRecord): TaskMessage['delivery'] {
  if (kind === 'question') return null;
  if (id <= (state.dialogue?.heard ?? 0)) return 'delivered';
  return isEnded(status) ? 'too_late' : 'pending';
}

export function messageView(task: TaskRecord, message: MessageRecord): TaskMessage {
  return { ...message, at: isoTime(message.at), delivery: deliveryOf(task, message) };
}

export function batchView(batch: BatchRecord, now: number): Batch {
  const { id, finishedAt, state } = batch;
  return {
    id,
    name: state.name,
    status: finishedAt === null ? 'running' : 'ended',
    timed_out: state.timedOut,
    max_concurrent: state.maxConcurrent,
    max_cost_usd: state.maxCostUsd ?? null,
    at_cap: holdsTasksBack(batch),
    ...(state.unpricedRunners && { unpriced_runners: state.unpricedRunners }),
    timeout: state.timeout,
    submitted_by: state.submittedBy,
    total: state.total,
    counts: { ...state.counts },
    attention: state.attention,
    usage: usageOf(state.usage),
    duration_ms: Math.max(0, (finishedAt ?? now) - state.createdAt),
    run_time_ms: state.runTimeMs,
    retries: state.retries,
    fallbacks: state.fallbacks,
    early_terminations: state.earlyTerminations,
    created_at: isoTime(state.createdAt),
    finished_at: isoTimeOrNull(finishedAt),
  };
}

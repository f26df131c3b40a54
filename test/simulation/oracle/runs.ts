// A run of a task is its attempts since it was submitted or last replayed. Its status and its retry count follow
// from how those ended, and are worked out here afresh, from the documented rules.
import type { TaskPlan } from '../scenario.js';
import { attemptName, type Evidence, ensure, type Order, outputOf, USAGE_LIMIT } from './facts.js';
import type { AttemptRow, TaskRow } from './rows.js';

const FREE_REQUEUES = 10;

interface Run {
  status: string;
  retries: number;
  freeRequeues: number;
}

/** `wentElsewhere`: the hub alone knows whether another agent could take a task that this one could not start. */
function afterFailure(run: Run, attempt: AttemptRow, plan: TaskPlan, wentElsewhere: boolean): string {
  const { code, message } = attempt.failure ?? {};
  const cameBack = attempt.outcome !== 'failed' || code === 'wake_timeout';
  if (message === USAGE_LIMIT) return 'a usage limit costs nothing';
  if (message?.endsWith('an operator removed it')) return 'a removed sidecar costs nothing';
  if (run.freeRequeues < FREE_REQUEUES && (cameBack || (code === 'auth_failed' && wentElsewhere))) {
    run.freeRequeues++;
    return `a free requeue after ${code ?? 'a release'}`;
  }
  const isWorthNoRetry = code === 'exit_code' && plan.onlyExit75 && attempt.result?.exit_code !== 75;
  if (code === 'auth_failed' || code === 'invalid_output' || isWorthNoRetry) run.status = 'failed';
  else if (run.retries === plan.maxRetries) run.status = 'dead_letter';
  else run.retries++;
  return run.status === 'queued' ? `a retry after ${code}` : run.status;
}

function checkResult({ executions }: Evidence, task: TaskRow, attempt: AttemptRow): void {
  const { generation, outcome, agent } = attempt;
  const name = attemptName(task.name, generation);
  const execution = executions.get(name);
  ensure(
    execution?.agent === agent &&
      (execution.report?.outcome === outcome || (execution.isUndelivered && outcome === 'partial_pass')),
    () => `${name} never ended as ${outcome}`,
  );
  ensure(!attempt.stale && task.resultGeneration === generation, () => `the result of ${name} is not its task's`);
  ensure(attempt.result?.output === outputOf(task.name, generation), () => `${name} holds ${attempt.result?.output}`);
}

function checkRun(evidence: Evidence, task: TaskRow, { plan }: Order): void {
  const { name, status } = task;
  const run: Run = { status: 'queued', retries: 0, freeRequeues: 0 };
  for (const attempt of task.attempts.slice(evidence.replays.get(name)?.at(-1) ?? 0)) {
    const { outcome, generation } = attempt;
    ensure(run.status === 'queued', () => `${name} has an attempt ${generation}, though it was ${run.status}`);
    if (attempt.cancelReason) run.status = 'cancelled';
    else if (outcome === undefined) run.status = attempt.startedAt === undefined ? 'assigned' : 'running';
    else if (outcome === 'completed' || outcome === 'partial_pass') {
      checkResult(evidence, task, attempt);
      run.status = outcome;
    } else if (attempt.questionId) evidence.reach('a question costs nothing');
    else evidence.reach(afterFailure(run, attempt, plan, generation < task.generation || status !== 'failed'));
  }
  const agrees = status === run.status || (status === 'cancelled' && run.status === 'queued');
  ensure(agrees, () => `${name} is ${status}, but by its attempts it is ${run.status}`);
  ensure(task.retryCount === run.retries, () => `${name} has used ${run.retries} retries, not ${task.retryCount}`);
}

/** One result at most counts for a run, it is the result of that very attempt, and retries are counted exactly. */
export function checkRuns(evidence: Evidence): void {
  for (const task of evidence.rows.tasks.values()) {
    const { name, generation, attempts } = task;
    const kept = attempts.filter(Boolean).length;
    ensure(kept === generation && attempts.length === kept, () => `${name} has ${kept} attempts in ${generation}`);
    checkRun(evidence, task, evidence.orders.get(name) as Order);
    const tokens = attempts.reduce((sum, { usage }) => sum + (usage?.output_tokens ?? 0), 0);
    ensure(tokens === (task.usage?.output ?? 0), () => `${name} used ${tokens} tokens, not ${task.usage?.output}`);
  }
}

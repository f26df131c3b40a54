// Paid work is not thrown away. The hub may give up on an attempt that its sidecar still has, running or finished,
// only when a timer has run its full length. A restart or a cut link is never enough.
import { TIMES } from '../scenario.js';
import { attemptName, type Evidence, ensure, type Order } from './facts.js';
import type { AttemptRow, TaskRow } from './rows.js';

const OVERDUE_MS = 60_000;
/** For an agent that is connected again, and has yet to report. */
const GRACE_MS = 60_000;

function causeToGiveUp({ now, resumedAt, before, rows }: Evidence, attempt: AttemptRow): string | undefined {
  const { agent, assignedAt, startedAt, failure } = attempt;
  const hasWaited = (since: number, ms: number): boolean => now >= Math.max(since, resumedAt) + ms;
  const { awaySince, offlineSince } = before.agents.get(agent) ?? {};
  const stuckMs =
    TIMES.stuckMs + (offlineSince === null && rows.agents.get(agent)?.offlineSince === null ? GRACE_MS : 0);
  if (rows.events.some((event) => event.type === 'agent_removed' && event.agent === agent)) return 'a removed agent';
  if (failure?.code === 'agent_lost' && hasWaited(awaySince ?? now, stuckMs)) return 'the stuck sweep';
  if (failure?.code === 'timeout' && hasWaited(assignedAt + TIMES.deadlineMs, OVERDUE_MS)) return 'the overdue sweep';
  const isUnconfirmed = failure?.code === 'wake_timeout' && startedAt === undefined;
  return isUnconfirmed && hasWaited(assignedAt, TIMES.wakeMs) ? 'the wake timer' : undefined;
}

function checkGivenUp(evidence: Evidence, name: string, attempt: AttemptRow): void {
  const cause = causeToGiveUp(evidence, attempt);
  const execution = evidence.executions.get(name);
  ensure(
    cause || !execution || execution.isLost,
    () =>
      `${name} is ${execution?.state} on ${attempt.agent}, and was given up as ${attempt.failure?.code ?? 'unstarted'}`,
  );
  evidence.reach(cause ?? (execution ? 'work is lost in a crash' : 'an assignment never arrives'));
}

/** The stuck sweep is undone when the sidecar comes back before anything else has happened to the task. */
function checkDiscarded({ orders, replays, executions }: Evidence, was: TaskRow, attempt: AttemptRow): void {
  const { plan } = orders.get(was.name) as Order;
  const name = attemptName(was.name, attempt.generation);
  const isUntouched =
    was.status === 'queued' &&
    was.generation === attempt.generation &&
    !replays.get(was.name)?.includes(was.generation);
  const mayBeShutOut = plan.key !== undefined;
  ensure(
    !isUntouched || mayBeShutOut || !executions.get(name)?.report,
    () => `the result of ${name} was discarded, though its task still waited`,
  );
}

export class PaidWork {
  private readonly swept = new Set<string>();

  check(evidence: Evidence): void {
    for (const task of evidence.rows.tasks.values()) {
      const was = evidence.before.tasks.get(task.name);
      for (const attempt of task.attempts) if (was) this.checkAttempt(evidence, was, task, attempt);
    }
  }

  private checkAttempt(evidence: Evidence, was: TaskRow, task: TaskRow, attempt: AttemptRow): void {
    const earlier = was.attempts[attempt.generation - 1];
    if (!earlier || earlier.reported || attempt.cancelReason) return;
    const name = attemptName(task.name, attempt.generation);
    const isGivenUp = attempt.outcome !== undefined && (!attempt.reported || attempt.stale);
    if (earlier.outcome === undefined && isGivenUp) {
      checkGivenUp(evidence, name, attempt);
      if (causeToGiveUp(evidence, attempt) === 'the stuck sweep') this.swept.add(name);
    } else if (earlier.outcome !== undefined && !isGivenUp) {
      ensure(this.swept.delete(name), () => `${name} was closed as ${earlier.failure?.code}, and came back`);
      evidence.reach('a revival');
    } else if (attempt.stale) {
      if (this.swept.has(name) && task.status !== 'cancelled') checkDiscarded(evidence, was, attempt);
      evidence.reach('a stale result');
    } else if (attempt.reported && evidence.executions.get(name)?.outlivedItsSidecar) {
      evidence.reach('a result outlives its sidecar');
    }
  }
}

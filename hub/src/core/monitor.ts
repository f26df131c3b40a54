import { formatDuration } from '../../../shared/src/duration.js';
import type { Issue } from '../../../shared/src/operations.js';
import { roundUsd } from '../../../shared/src/usage.js';
import { capIssues } from './cap-issues.js';
import type { Snapshot } from './change.js';
import { hasCircuit } from './circuit.js';
import type { AgentRecord, BatchRecord } from './model.js';
import { budgetOf } from './spend.js';
import { isoTimeOrNull } from './views.js';

export const UNROUTABLE_AFTER_MS = 60_000;
const TASK_IDS_SHOWN = 20;

export interface ScheduleTrouble {
  id: string;
  name: string;
  hasStopped: boolean;
  why: string;
}

/** What the monitor needs beyond the snapshot. */
export interface Findings {
  wastedMs: number;
  wastedUsd: number;
  topWasters: { taskId: string; wastedMs: number }[];
  /** Set once a task has waited `UNROUTABLE_AFTER_MS` for want of an agent. */
  unroutable?: { count: number; oldestTaskId: string; why: string };
  schedules: ScheduleTrouble[];
  /** The batches whose cap needs a person. */
  capAlerts: BatchRecord[];
}

/** An issue under the name of its cause, by which it is found again. */
export type Cause = [cause: string, issue: Omit<Issue, 'opened_at'>];

const tasks = (amount: number): string => (amount === 1 ? '1 task' : `${amount} tasks`);

function cause(issue: Omit<Issue, 'opened_at'>, ...subject: string[]): Cause {
  return [[issue.condition, ...subject].join('/'), issue];
}

function* queueIssues({ meta, settings }: Snapshot, found: Findings): Generator<Cause> {
  if (found.wastedMs > settings.expensive_failure_threshold) {
    const window = formatDuration(settings.expensive_failure_window);
    yield cause({
      condition: 'expensive_failed_task',
      severity: 'warning',
      message: `Failed attempts wasted ${formatDuration(found.wastedMs, 2)} in the last ${window}`,
      suggested_action: 'Read why the top tasks failed. A shorter timeout or a stricter policy ends such runs sooner',
      details: {
        wasted_seconds: found.wastedMs / 1_000,
        wasted_usd: roundUsd(found.wastedUsd),
        top_tasks: found.topWasters.map((each) => ({ task_id: each.taskId, wasted_seconds: each.wastedMs / 1_000 })),
      },
    });
  }
  if (found.unroutable) {
    const { count, oldestTaskId, why } = found.unroutable;
    yield cause({
      condition: 'unroutable_task',
      severity: 'critical',
      message: `No sidecar can take ${tasks(count)}. ${why}`,
      suggested_action: 'Start a sidecar that offers what they need, or cancel them',
      details: { count, oldest_task_id: oldestTaskId },
    });
  }
  const { deadLetters } = meta.attention;
  if (deadLetters > 0) {
    yield cause({
      condition: 'dead_letter',
      severity: 'warning',
      message: `${tasks(deadLetters)} ran out of retries`,
      suggested_action: 'Mend the cause, then retry the dead letters. Reject those that are not worth it',
      details: { count: deadLetters },
    });
  }
}

function* agentIssues(agent: AgentRecord): Generator<Cause> {
  const { name, open } = agent;
  if (!agent.session && open.length > 0) {
    const issue: Cause[1] = {
      condition: 'agent_offline',
      severity: 'warning',
      message: `${name} is offline, and holds ${tasks(open.length)}`,
      suggested_action: `Start the sidecar again, or its tasks are retried after "stuck_after" (10m unless set). If the machine is gone, "muster remove-agent ${name}" requeues them now`,
      details: { agent: name, task_ids: open.slice(0, TASK_IDS_SHOWN).map((attempt) => attempt.taskId) },
    };
    yield cause(issue, name);
  }
  for (const { name: runner, circuit } of agent.runners) {
    // A half-open circuit with no trial is waiting for work, not for the operator.
    const holdsWorkBack =
      circuit.state === 'open' || open.some((attempt) => attempt.trial && attempt.runner === runner);
    if (!holdsWorkBack || !agent.present || !hasCircuit(agent.offers.find((offer) => offer.name === runner))) continue;
    const issue: Cause[1] = {
      condition: 'circuit_open',
      severity: 'warning',
      message: `The circuit of ${runner} on ${name} is open after ${circuit.reason}`,
      suggested_action: `Run "muster doctor" on ${name}. It is tried again by itself, or at once if you reset its circuits`,
      details: { agent: name, runner, retry_at: isoTimeOrNull(circuit.retryAt) },
    };
    yield cause(issue, name, runner);
  }
}

function* budgetIssues(snapshot: Snapshot): Generator<Cause> {
  const { at_soft_limit, at_hard_limit, consumed_usd, cost_complete, limit_usd, percent_consumed } = budgetOf(snapshot);
  if (!at_soft_limit) return;
  const spent = `${cost_complete === false ? 'At least ' : ''}$${consumed_usd.toFixed(2)} of this month's $${limit_usd?.toFixed(2)} is spent`;
  yield cause({
    condition: at_hard_limit ? 'budget_hard_limit' : 'budget_soft_limit',
    severity: at_hard_limit ? 'critical' : 'warning',
    message: at_hard_limit ? `${spent}, so agent tasks wait` : `${spent} (${percent_consumed}%)`,
    suggested_action:
      'Raise it with "muster budget --monthly USD", or let agent tasks wait for the next month once it is spent',
    details: { consumed_usd, limit_usd },
  });
}

function scheduleIssue({ id, name, hasStopped, why }: ScheduleTrouble): Cause {
  const details = { schedule: name, schedule_id: id };
  const stopped: Cause[1] = {
    condition: 'schedule_stopped',
    severity: 'critical',
    message: `The schedule ${name} has stopped: ${why}`,
    suggested_action: `Check what it submits, then take it over with "muster schedule resume ${name}", or remove it`,
    details,
  };
  const failing: Cause[1] = {
    condition: 'schedule_failing',
    severity: 'warning',
    message: `The schedule ${name} keeps failing. ${why}`,
    suggested_action: `See its runs with "muster schedule show ${name}". Mend the cause, or pause it`,
    details,
  };
  return cause(hasStopped ? stopped : failing, id);
}

export function findIssues(snapshot: Snapshot, found: Findings): Map<string, Cause[1]> {
  const ofAgents = [...snapshot.fleet.agents.values()].flatMap((agent) => [...agentIssues(agent)]);
  return new Map([
    ...budgetIssues(snapshot),
    ...queueIssues(snapshot, found),
    ...ofAgents,
    ...found.schedules.map(scheduleIssue),
    ...found.capAlerts.flatMap((batch) => [...capIssues(batch)].map((issue) => cause(issue, batch.id))),
  ]);
}

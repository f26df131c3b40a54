// A task that `tier: auto` took for simple, and that runs out of time or iterations, carries on as agentic.
import { formatDuration } from '../../../shared/src/duration.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import { isFreeRunner } from '../../../shared/src/statuses.js';
import type { TaskInput, TaskSpec } from '../../../shared/src/task-spec.js';
import type { Assessment } from '../../../shared/src/tier.js';
import type { AttemptRecord, TaskRecord } from './model.js';

/** A spec as the store holds it. */
export interface StoredSpec extends TaskSpec {
  /** With the tier auto. `agentic_timeout` is absent if the task gave a `timeout` of its own. */
  auto?: { assessment: Assessment; agentic_timeout?: string };
}

const RAN_OUT = new Set(['checks_failed', 'agent_limit_reached']);

export function callsForAgentic({ terms, state }: TaskRecord, attempt: AttemptRecord, report: AttemptReport): boolean {
  if (terms.agenticTimeoutMs === undefined || state.escalated || attempt.cancelReason) return false;
  if (report.outcome === 'failed') return report.failure?.code === 'timeout';
  // A command would only do the same again.
  if (report.outcome !== 'partial_pass' || isFreeRunner(attempt.runner)) return false;
  return report.result?.warnings?.some(({ code }) => RAN_OUT.has(code)) ?? false;
}

export function timeoutMsOf({ terms, state }: TaskRecord): number {
  return (state.escalated && terms.agenticTimeoutMs) || terms.timeoutMs;
}

/** As the task runs now. */
export function presentSpec(task: TaskRecord, stored: StoredSpec): TaskSpec {
  if (!stored.auto) return stored;
  const { auto: _auto, ...spec } = stored;
  return task.state.escalated ? { ...spec, tier: 'agentic', timeout: formatDuration(timeoutMsOf(task)) } : spec;
}

/** For a follow-up to inherit, which is then assessed by its own prompt. */
export function specAsAsked(stored: Partial<StoredSpec> | undefined): TaskInput | undefined {
  if (!stored?.auto) return stored;
  return { ...stored, tier: 'auto', timeout: stored.auto.agentic_timeout ? undefined : stored.timeout };
}

export type FailureClass = 'transient_infra' | 'deterministic';

export interface FailureRule {
  /** For `exit_code` the task's `retry_exit_codes` has the last word. */
  class: FailureClass;
  /** The machine may be to blame, so another agent or a fallback gets a free try. */
  local: boolean;
  circuit: 'always' | 'never' | 'once_a_task' | 'service_only';
}

export const FAILURES = {
  no_wake_command: { class: 'deterministic', local: true, circuit: 'never' },
  wake_failed: { class: 'deterministic', local: true, circuit: 'always' },
  auth_failed: { class: 'deterministic', local: true, circuit: 'always' },
  model_unavailable: { class: 'deterministic', local: true, circuit: 'always' },
  invalid_task: { class: 'deterministic', local: true, circuit: 'never' },
  invalid_output: { class: 'deterministic', local: false, circuit: 'never' },
  refused: { class: 'deterministic', local: false, circuit: 'never' },
  prompt_too_long: { class: 'deterministic', local: false, circuit: 'never' },
  baseline_failed: { class: 'deterministic', local: false, circuit: 'never' },
  merge_conflict: { class: 'deterministic', local: false, circuit: 'never' },
  checks_failed: { class: 'deterministic', local: false, circuit: 'never' },
  no_checks: { class: 'deterministic', local: false, circuit: 'never' },
  undoes_landed: { class: 'deterministic', local: false, circuit: 'never' },
  landing_refused: { class: 'deterministic', local: false, circuit: 'never' },
  push_refused: { class: 'deterministic', local: false, circuit: 'never' },
  forge_refused: { class: 'deterministic', local: false, circuit: 'never' },
  forge_unavailable: { class: 'transient_infra', local: false, circuit: 'never' },
  branch_moved: { class: 'transient_infra', local: false, circuit: 'never' },
  landing_unknown: { class: 'transient_infra', local: false, circuit: 'never' },
  exit_code: { class: 'transient_infra', local: false, circuit: 'once_a_task' },
  timeout: { class: 'transient_infra', local: false, circuit: 'once_a_task' },
  no_output: { class: 'transient_infra', local: false, circuit: 'always' },
  stalled: { class: 'transient_infra', local: false, circuit: 'always' },
  provider_error: { class: 'transient_infra', local: false, circuit: 'always' },
  rate_limited: { class: 'transient_infra', local: false, circuit: 'always' },
  setup_failed: { class: 'transient_infra', local: false, circuit: 'service_only' },
  wake_timeout: { class: 'transient_infra', local: false, circuit: 'never' },
  agent_lost: { class: 'transient_infra', local: false, circuit: 'never' },
  /** Why the hub cancelled a task. No attempt ends with these. */
  dependency_failed: { class: 'deterministic', local: false, circuit: 'never' },
  batch_timeout: { class: 'deterministic', local: false, circuit: 'never' },
} as const satisfies Record<string, FailureRule>;

export type FailureCode = keyof typeof FAILURES;

const UNKNOWN_FAILURE: FailureRule = { class: 'transient_infra', local: false, circuit: 'never' };

/** A newer sidecar may send a code that this version lacks; retrying it is the safe reading. */
export function failureRule(code: string): FailureRule {
  return Object.hasOwn(FAILURES, code) ? FAILURES[code as FailureCode] : UNKNOWN_FAILURE;
}

/** A cancelled task with any other failure was cancelled by a person, and the failure is an earlier attempt's. */
export function isCauseOfCancel(code: string): boolean {
  return code === 'dependency_failed' || code === 'batch_timeout';
}

import { formatDuration } from '../../../../shared/src/duration.js';
import type { FailureCode } from '../../../../shared/src/failures.js';
import { LIMITS } from '../../../../shared/src/limits.js';
import type { ReportedFailure } from '../../../../shared/src/result.js';
import { type Fault, type FaultKind, faultOf } from './faults.js';
import { LONGEST_RETRY_DELAY_MS } from './patience.js';
import type { Program } from './preset.js';
import { resetTimeIn } from './reset-time.js';
import type { RunState } from './run-state.js';

const QUOTED_LENGTH = 1_000;

const FAILURE_OF: Record<FaultKind, [code: FailureCode, what: string]> = {
  credentials: ['auth_failed', 'is not signed in, or its credentials were refused'],
  model: ['model_unavailable', 'cannot use the model'],
  quota: ['rate_limited', 'has reached a usage limit'],
  throttled: ['rate_limited', 'is being rate limited'],
  provider: ['provider_error', 'got no answer from its provider'],
  refusal: ['refused', 'was refused by its model or its provider'],
  overflow: ['prompt_too_long', 'has no room for the prompt'],
  outgrown: ['exit_code', "has outgrown its model's context"],
  schema_rejected: ['invalid_output', 'refused the output schema'],
  schema_unmet: ['invalid_output', 'could not answer in the form of the output schema'],
  session_missing: ['exit_code', 'could not resume its session'],
  other: ['exit_code', 'failed'],
};

/** The fault that ended a run, if the CLI itself named one. */
export function finalFault(
  { ending, retry, worked }: RunState,
  exitCode: number | null,
  stderr: string,
): Fault | undefined {
  if (ending?.kind === 'fault') return ending.fault;
  if (ending) return undefined;
  if (retry) return retry.delayMs > LONGEST_RETRY_DELAY_MS ? { waitMs: retry.delayMs, ...retry.fault } : retry.fault;
  if (exitCode === 0) return { kind: 'provider', message: 'It exited with 0, but printed no final result.' };
  // Before any work, standard error can hold only the CLI's own complaints.
  const complaint = worked || exitCode === null ? undefined : faultOf(stderr.slice(-QUOTED_LENGTH));
  return complaint?.kind === 'other' ? undefined : complaint;
}

function nextStep({ kind }: Fault, preset: Program, waitMs: number | undefined): string {
  if (kind === 'credentials') return ` As the sidecar's user, ${preset.login}.`;
  if (kind === 'refusal') return ' Reword the prompt, or choose another model.';
  if (kind === 'overflow') return ' Shorten the prompt, or the files that it brings in.';
  if (kind === 'model') return ' Check "model" on the task and on the runner.';
  return waitMs === undefined ? '' : ` The limit resets in ${formatDuration(waitMs, 2)}.`;
}

/** `fault.message` must be masked already, since it is cut here. `zone` is the CLI's time zone. */
export function failureOf(fault: Fault, preset: Program, now: number, zone?: string): ReportedFailure {
  const [code, what] = FAILURE_OF[fault.kind];
  const quoted = fault.message.slice(0, QUOTED_LENGTH).toWellFormed();
  const named = (): number | undefined =>
    fault.resetsAt ?? (fault.waitMs ? now + fault.waitMs : resetTimeIn(quoted, now, zone));
  const resetsAt = code === 'rate_limited' ? named() : undefined;
  const waitMs = resetsAt && resetsAt > now ? Math.min(Math.ceil(resetsAt - now), LIMITS.durationMs) : undefined;
  return {
    code,
    message: `${preset.title} ${what}: ${quoted.replace(/\.$/, '')}.${nextStep(fault, preset, waitMs)}`,
    from_preset: true,
    ...(waitMs !== undefined && { retry_after_ms: waitMs }),
  };
}

import { parseDuration } from '../../../shared/src/duration.js';
import type { PolicyInput } from '../../../shared/src/task-spec.js';

export interface Policy {
  firstOutputMs: number | null;
  silenceMs: number | null;
  killOnError: boolean;
  expectOutput: boolean;
}

const MINUTE_MS = 60_000;
const WATCHFUL = { killOnError: true, expectOutput: true };

export const POLICIES = {
  default: { firstOutputMs: MINUTE_MS, silenceMs: 5 * MINUTE_MS, ...WATCHFUL },
  fast_fail: { firstOutputMs: 15_000, silenceMs: MINUTE_MS, ...WATCHFUL },
  patient: { firstOutputMs: 5 * MINUTE_MS, silenceMs: 30 * MINUTE_MS, ...WATCHFUL },
  off: { firstOutputMs: null, silenceMs: null, killOnError: false, expectOutput: false },
} as const satisfies Record<string, Policy>;

function limit(given: string | null | undefined, otherwise: number | null): number | null {
  if (given === undefined) return otherwise;
  return given === null ? null : parseDuration(given);
}

/** Lays `input` over `base`: a runner's policy over the default for its kind, or a task's over the runner's. */
export function overridePolicy(base: Policy, input: PolicyInput | undefined): Policy {
  if (input === undefined) return base;
  // A newer hub may name a policy that this version lacks.
  if (typeof input === 'string') return POLICIES[input] ?? base;
  return {
    firstOutputMs: limit(input.first_output_timeout, base.firstOutputMs),
    silenceMs: limit(input.silence_timeout, base.silenceMs),
    killOnError: input.kill_on_error ?? base.killOnError,
    expectOutput: input.expect_output ?? base.expectOutput,
  };
}

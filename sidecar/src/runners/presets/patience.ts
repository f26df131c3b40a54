// How long a CLI that has answered, or that is retrying, may go on.
import { HOPELESS } from './faults.js';
import type { Pending, Retry, RunState } from './run-state.js';

/** Time to save its session and exit, after a CLI's last event. */
const EXIT_MS = 3_000;
const EXIT_AFTER_FAULT_MS = 1_500;
/** Retries go on for at least this many failures, and for at least this long. */
const FEWEST_FAILURES = 3;
const IDLE_RETRY_MS = 5_000;
const WORKING_RETRY_MS = 120_000;
/** A CLI that means to wait longer than this for its next try would only hold a slot. */
export const LONGEST_RETRY_DELAY_MS = 120_000;

export interface Leeway {
  killOnError: boolean;
  /** How long the agent may wait for its background work, if it began to wait now. */
  backgroundWaitMs(): number;
}

/** Why a CLI is due to be stopped. The wait starts again only when the reason changes. */
export interface Countdown {
  reason: 'finished' | 'background' | 'failing';
  ms: number;
}

/**
 * Only failures count against a CLI, and never its silence after one: Codex and Gemini print nothing when a retry
 * succeeds, and may then think for minutes.
 */
function failingMs({ fault, count, delayMs, totalDelayMs }: Retry, worked: boolean, forMs: number): number | undefined {
  // A login that has merely expired is renewed on the first refusal.
  if (HOPELESS.has(fault.kind) && (count > 1 || (fault.kind === 'quota' && !worked))) return EXIT_AFTER_FAULT_MS;
  if (delayMs > LONGEST_RETRY_DELAY_MS) return 0;
  const untilNextTryMs = Math.max(forMs + delayMs, totalDelayMs);
  return count >= FEWEST_FAILURES && untilNextTryMs >= (worked ? WORKING_RETRY_MS : IDLE_RETRY_MS) ? 0 : undefined;
}

function afterAnswer(pending: readonly Pending[], leeway: Leeway, now: number): Countdown {
  const waitMs = pending.length > 0 ? leeway.backgroundWaitMs() : 0;
  const isWorthWaiting = waitMs > EXIT_MS && pending.some(({ dueAt = now }) => dueAt < now + waitMs);
  return isWorthWaiting ? { reason: 'background', ms: waitMs } : { reason: 'finished', ms: EXIT_MS };
}

/** Undefined while all is well. `failingForMs` runs from the first of the failures in a row to the latest. */
export function countdownFor(
  { ending, retry, worked, pending }: RunState,
  leeway: Leeway,
  now: number,
  failingForMs: number,
): Countdown | undefined {
  if (ending?.kind === 'answered') return afterAnswer(pending, leeway, now);
  if (ending) return { reason: 'finished', ms: ending.kind === 'fault' ? EXIT_AFTER_FAULT_MS : EXIT_MS };
  const ms = retry && leeway.killOnError ? failingMs(retry, worked, failingForMs) : undefined;
  return ms === undefined ? undefined : { reason: 'failing', ms };
}

// An attempt that the stuck sweep has closed goes on if its sidecar returns in time. That sidecar's requests may arrive
// before its link is back, and must not be answered as if the attempt were over.
import type { AttemptRecord, TaskRecord } from './model.js';

export interface HeldAttempt extends AttemptRecord {
  /** It is open, or may be revived. */
  mayGoOn: boolean;
}

export function isRevivable({ state }: TaskRecord, { outcome, reported, generation }: AttemptRecord): boolean {
  return outcome !== undefined && !reported && state.revivable === true && state.generation === generation;
}

export function asHeld(task: TaskRecord, attempt: AttemptRecord): HeldAttempt {
  return { ...attempt, mayGoOn: attempt.outcome === undefined || isRevivable(task, attempt) };
}

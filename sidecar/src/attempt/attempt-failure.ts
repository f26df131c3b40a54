import type { FailureCode } from '../../../shared/src/failures.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { AttemptReport, ReportedFailure } from '../../../shared/src/result.js';

/** Thrown anywhere in an attempt's steps, it fails the attempt with this code. */
export class AttemptFailure extends Error {
  override name = 'AttemptFailure';
  readonly failure: ReportedFailure;

  constructor(code: FailureCode, message: string, details?: Omit<ReportedFailure, 'code' | 'message'>) {
    super(message);
    this.failure = { code, message, ...details };
  }
}

/** Any other error is this machine's trouble, such as a full disk, and worth a retry. */
export function failedReport(error: unknown): AttemptReport {
  const failure =
    error instanceof AttemptFailure
      ? error.failure
      : { code: 'setup_failed', message: `The sidecar could not run the task: ${messageOf(error)}` };
  return { outcome: 'failed', failure };
}

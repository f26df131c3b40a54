import type { AttemptReport, TaskResult } from '../../../shared/src/result.js';
import type { RunResult } from './runner.js';

/** The report of an attempt that is one run. Fields that have their default value are left out. */
export function reportOf(run: RunResult): AttemptReport {
  const result: Partial<TaskResult> = {};
  if (run.output) result.output = run.output;
  if (run.truncated) result.truncated = true;
  if (typeof run.exitCode === 'number') result.exit_code = run.exitCode;
  if (run.data !== undefined) result.data = run.data;
  if (run.sessionId !== undefined) result.session_id = run.sessionId;
  if (run.warnings?.length) result.warnings = run.warnings;
  const report: AttemptReport = { outcome: run.failure ? 'failed' : 'completed', result };
  if (run.failure) report.failure = run.failure;
  if (run.usage) report.usage = run.usage;
  return report;
}

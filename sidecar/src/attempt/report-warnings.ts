import type { AttemptReport } from '../../../shared/src/result.js';

export function withWarning(report: AttemptReport, code: string, message: string): AttemptReport {
  return { ...report, result: { ...report.result, warnings: [{ code, message }, ...(report.result?.warnings ?? [])] } };
}

/** A task with a workspace is never `completed` while the hub may lack its work. */
export function undelivered(report: AttemptReport, hasWorkspace: boolean, why: string): AttemptReport {
  const outcome = hasWorkspace && report.outcome === 'completed' ? 'partial_pass' : report.outcome;
  return withWarning({ ...report, outcome }, 'delivery_incomplete', `The patch or artifacts may be missing: ${why}.`);
}

import type { AttemptReport } from '../../../shared/src/result.js';

export function withWarning(report: AttemptReport, code: string, message: string): AttemptReport {
  return { ...report, result: { ...report.result, warnings: [{ code, message }, ...(report.result?.warnings ?? [])] } };
}

export function undelivered(report: AttemptReport, why: string): AttemptReport {
  return withWarning(report, 'delivery_incomplete', `The patch or artifacts may be missing: ${why}.`);
}

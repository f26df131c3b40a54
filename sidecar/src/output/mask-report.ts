import { LIMITS } from '../../../shared/src/limits.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import type { Masker } from './masker.js';

function maskJson(value: unknown, masker: Masker, depth = 0): unknown {
  if (typeof value === 'string') return masker.mask(value);
  if (typeof value !== 'object' || value === null) return value;
  // Such data is left out of the report anyway, and following it further could overflow the stack.
  if (depth > LIMITS.jsonDepth) return [];
  if (Array.isArray(value)) return value.map((each) => maskJson(each, masker, depth + 1));
  return Object.fromEntries(
    Object.entries(value).map(([key, each]) => [masker.mask(key), maskJson(each, masker, depth + 1)]),
  );
}

/** Masks, in place, each part of a report that holds a task's text. Codes and names are left alone. */
export function maskReport(report: AttemptReport, masker: Masker): AttemptReport {
  const { result, failure } = report;
  if (failure) failure.message = masker.mask(failure.message);
  if (report.question) report.question = masker.mask(report.question);
  if (!result) return report;
  if (result.output) result.output = masker.mask(result.output);
  if (result.data !== undefined) result.data = maskJson(result.data, masker);
  for (const warning of result.warnings ?? []) warning.message = masker.mask(warning.message);
  for (const changes of [result.changes, result.own_changes]) {
    if (changes) changes.paths = changes.paths.map((path) => masker.mask(path));
  }
  const { checks = [], baseline = [], rounds = [] } = result.verification ?? {};
  for (const check of [...checks, ...baseline, ...rounds.flatMap((round) => round.checks)]) {
    check.command = masker.mask(check.command);
    check.output = masker.mask(check.output);
  }
  return report;
}

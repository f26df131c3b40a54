// How the CLI, the report and the dashboard word a result, so that they agree.
import type { Changes, CheckResult, CheckVerdict } from '../src/result.js';
import type { Task } from '../src/task.js';

/** Such as `3 files +10 -2`. */
export function changesText({ files, insertions, deletions }: Changes): string {
  if (files === 0) return 'no changes';
  return `${files} ${files === 1 ? 'file' : 'files'} +${insertions} -${deletions}`;
}

/** A sidecar of the first release says only whether a check passed. */
export function verdictOf({ verdict, passed }: CheckResult): CheckVerdict {
  return verdict ?? (passed ? 'passed' : 'failed');
}

export const VERDICT_TEXT: Record<CheckVerdict, string> = {
  passed: 'passed',
  failed: 'failed',
  cannot_run: 'could not run',
  cut_off: 'was cut off',
  not_run: 'did not run',
};

/** Each reason in a task's `attention`, with the sentence that explains it. */
export function explainAttention({ attention, failure, result }: Task): { reason: string; message: string }[] {
  return attention.map((reason) => {
    const warning = result?.warnings.find(({ code }) => code === reason);
    return { reason, message: warning?.message ?? failure?.message ?? '' };
  });
}

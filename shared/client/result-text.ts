// How the CLI, the report and the dashboard word a result, so that they agree.
import type { Review } from '../src/attention.js';
import { isCauseOfCancel } from '../src/failures.js';
import {
  type Changes,
  type CheckResult,
  type CheckVerdict,
  ownChanges,
  type Round,
  type TaskResult,
  type Verification,
} from '../src/result.js';
import { isEnded } from '../src/statuses.js';
import type { Attempt, Failure, Task } from '../src/task.js';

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

/** The baseline as round 0, then each round. A sidecar of the first release gives only the last. */
export function roundsOf({ verification, iterations }: TaskResult): (Round & { title: string })[] {
  if (!verification) return [];
  const { baseline, checks, rounds = [] } = verification;
  // `checks` is the last round again, with more of each output.
  const last = { iteration: rounds.at(-1)?.iteration ?? iterations, checks };
  const after = checks.length > 0 ? [...rounds.slice(0, -1), last] : rounds;
  return [
    ...(baseline ? [{ iteration: 0, checks: baseline, title: 'Before the run' }] : []),
    ...after.map((round) => ({
      ...round,
      title: round.iteration === 0 ? 'On the earlier work' : `After iteration ${round.iteration}`,
    })),
  ];
}

/** Such as `red → green`, if the checks ran both before the runner and after it. */
export function baselineText({ baseline, checks }: Verification): string | undefined {
  if (!baseline?.length || checks.length === 0) return undefined;
  const colourOf = (round: readonly CheckResult[]): string => {
    const verdicts = round.map(verdictOf);
    if (verdicts.includes('failed')) return 'red';
    return verdicts.every((verdict) => verdict === 'passed') ? 'green' : 'unknown';
  };
  return `${colourOf(baseline)} → ${colourOf(checks)}`;
}

/** A task keeps its latest failure. After a partial pass, or a cancel by a person, that is not why it ended. */
export function failureOf({ status, failure }: Task): Failure | null {
  if (status === 'partial_pass') return null;
  return status === 'cancelled' && failure && !isCauseOfCancel(failure.code) ? null : failure;
}

export function offlineText({ agent, agent_offline }: Task): string | undefined {
  return agent_offline && `Its sidecar ${agent} is offline, so the hub cannot tell whether it still runs`;
}

/** In the order in which they best explain a partial pass. */
const CAUSES_OF_PARTIAL_PASS = [
  'checks_failed',
  'cost_limit_reached',
  'agent_limit_reached',
  'check_cannot_run',
  'work_not_saved',
  'merge_conflict',
  'commits_too_large',
  'delivery_incomplete',
];

export function whyPartial({ result }: Task): string {
  const warnings = result?.warnings ?? [];
  const [cause] = CAUSES_OF_PARTIAL_PASS.flatMap((code) => warnings.filter((warning) => warning.code === code));
  const failed = result?.verification?.checks.find(({ passed }) => !passed);
  // A sidecar of the first release does not name the check in its warning.
  if (failed && (!cause || (cause.code === 'checks_failed' && failed.verdict === undefined))) {
    return `This check still fails: ${failed.command}`;
  }
  return (cause ?? warnings[0])?.message ?? 'Its sidecar gave no cause.';
}

/** Each reason in a task's `attention`, with the sentence that explains it. A hub of the first release gives none. */
export function explainAttention(task: Task): { reason: string; message: string }[] {
  const { attention = [], failure, result } = task;
  const all = attention.map((reason) => {
    if (reason === 'partial_pass') return { reason, message: whyPartial(task) };
    if (reason === 'question') return { reason, message: task.question ?? '' };
    const warning = result?.warnings.find(({ code }) => code === reason);
    return { reason, message: warning?.message ?? failure?.message ?? '' };
  });
  // The cause of a partial pass may be a reason of its own too.
  const [first, ...rest] = all;
  const cause = first?.reason === 'partial_pass' && rest.find(({ message }) => message === first.message);
  if (!cause) return all;
  return [{ ...cause, reason: `partial_pass, ${cause.reason}` }, ...rest.filter((each) => each !== cause)];
}

/** Such as `rejected by lead: it removed a test`. */
export function reviewText({ verdict, by, note, through }: Review): string {
  return `${verdict} by ${by}${through ? ' with a later step' : ''}${note ? `: ${note}` : ''}`;
}

/** Whether its `result` is from before the task was queued again or cancelled. */
export function hasEarlierResult({ status, result }: Task): boolean {
  return result !== null && (!isEnded(status) || status === 'cancelled');
}

/** What a list shows of a task: its own changes, and none of an earlier result. */
export function listedChanges(task: Task): Changes | undefined {
  return hasEarlierResult(task) ? undefined : ownChanges(task.result);
}

/** What the last attempt of a cancelled task reported. That is not the task's result, and still says what it did. */
export function resultUpToCancel(
  { status, assignment_generation }: Task,
  attempts: readonly Attempt[],
): Task['result'] {
  const last = attempts.at(-1);
  return status === 'cancelled' && last?.generation === assignment_generation ? last.result : null;
}

const ABRIDGED = { start: 80, end: 180 };

/** The start and the end of a long message. A command's own error is at the end. */
export function abridged(message: string): string {
  const characters = Array.from(message.replace(/\s+/g, ' ').trim());
  if (characters.length <= ABRIDGED.start + ABRIDGED.end) return characters.join('');
  return `${characters.slice(0, ABRIDGED.start).join('')} … ${characters.slice(-ABRIDGED.end).join('')}`;
}

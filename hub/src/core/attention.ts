// Which tasks need a person, and the verdict that settles one.
import { doubtsOn, type Review, type ReviewInput } from '../../../shared/src/attention.js';
import { isCauseOfCancel } from '../../../shared/src/failures.js';
import { Refusal } from '../../../shared/src/problem.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import { isEnded } from '../../../shared/src/statuses.js';
import type { Change } from './change.js';
import { countAsUseful, countAsWaste, isWasted } from './ledger.js';
import type { AttemptRecord, TaskRecord } from './model.js';
import { taskNews } from './views.js';

/** For the result that has just become the task's. */
export function noteResult({ state }: TaskRecord, result: AttemptReport['result']): void {
  const doubts = result?.warnings && doubtsOn(result);
  state.doubts = doubts?.length ? doubts : undefined;
  // A sidecar of the first release does not count its changes.
  const hasChanges = result?.changes ? result.changes.files > 0 : Boolean(result?.base_commit);
  state.hasWork = hasChanges || Boolean(result?.session_id) || undefined;
}

/** It needs no attention, and is still there for a person to accept or reject. */
export function isUnreviewedWork({ status, attention, state }: TaskRecord): boolean {
  return state.hasWork === true && status === 'completed' && !attention && !state.review;
}

function reasonsOf({ status, state: { failure, doubts, question } }: TaskRecord): string[] | undefined {
  if (question) return ['question'];
  if (status === 'completed') return doubts;
  if (status !== 'cancelled') return [status, ...(doubts ?? [])];
  // A person who cancels a task knows of it.
  return failure && isCauseOfCancel(failure.code) ? [failure.code, ...(doubts ?? [])] : undefined;
}

function tally(change: Change, task: TaskRecord, amount: 1 | -1): void {
  change.meta.attention.tasks += amount;
  if (task.status === 'dead_letter') change.meta.attention.deadLetters += amount;
  const batch = change.editBatch(task);
  if (batch) batch.state.attention += amount;
}

/** For a task that has just ended, or asked a question. */
export function raiseAttention(change: Change, task: TaskRecord): void {
  task.attention = reasonsOf(task) ?? null;
  if (!task.attention) return;
  tally(change, task, 1);
  change.webhook('task.attention', () => ({ ...taskNews(task), question: task.state.question?.text ?? null }));
}

/** Call it while the task still has the status with which it ended. */
export function clearAttention(change: Change, task: TaskRecord): void {
  if (!task.attention) return;
  tally(change, task, -1);
  task.attention = null;
}

/** Nothing but a retry or a verdict takes such a task off the hub's hands. */
export function isOpenDeadLetter({ status, attention }: Pick<TaskRecord, 'status'> & { attention: unknown }): boolean {
  return status === 'dead_letter' && attention !== null;
}

function rejectWork(change: Change, attempts: readonly AttemptRecord[], finalRejections: number): AttemptRecord[] {
  const useful = attempts.filter((attempt) => !isWasted(attempt));
  for (const attempt of useful) {
    const { startedAt, finishedAt = change.now } = attempt;
    countAsWaste(change, attempt, Math.max(0, finishedAt - (startedAt ?? finishedAt)));
    attempt.rejectedAfter = finalRejections;
  }
  return useful;
}

/** Work that was rejected before a retry stays waste, even if that retry never ran. */
function acceptWork(change: Change, attempts: readonly AttemptRecord[], finalRejections: number): AttemptRecord[] {
  const rejected = attempts.filter((attempt) => attempt.rejectedAfter === finalRejections);
  for (const attempt of rejected) countAsUseful(change, attempt);
  return rejected;
}

/** `seen` is the generation that the verdict is for, if the caller said. */
export function refuseUnlessAsSeen(task: TaskRecord, seen: number | undefined): void {
  const { generation } = task.state;
  if (!isEnded(task.status)) {
    throw new Refusal('conflict', `Task ${task.id} is still ${task.status}; only an ended task can be given a verdict`);
  }
  if (seen !== undefined && seen !== generation) {
    const message = `The verdict is for attempt ${seen} of task ${task.id}, whose latest is ${generation}; look at its result again`;
    throw new Refusal('conflict', message);
  }
}

/** `attempts` are the ended task's closed ones. Returns those of them that it changed, for the caller to store. */
export function giveVerdict(
  change: Change,
  task: TaskRecord,
  attempts: readonly AttemptRecord[],
  { verdict, note, by, through }: Pick<ReviewInput, 'verdict' | 'note'> & Pick<Review, 'by' | 'through'>,
): AttemptRecord[] {
  const { generation, finalRejections = 0 } = task.state;
  clearAttention(change, task);
  task.state.review = { verdict, note: note || null, by, at: change.now, generation, through };
  change.taskEvent(task, 'reviewed', { verdict, by, note: note || undefined });
  return (verdict === 'rejected' ? rejectWork : acceptWork)(change, attempts, finalRejections);
}

export function isGivenUp({ status, state: { review } }: TaskRecord): boolean {
  return review ? review.verdict === 'rejected' : status === 'cancelled';
}

/**
 * Whether the verdict on a follow-up, which had `attempts`, is also one on the `step` that it follows. For a rejection,
 * `followUps` are all of the step's: its work is not rejected while another of them may still make use of it.
 */
export function coversEarlierStep(
  { status, finishedAt, state: { review } }: TaskRecord,
  attempts: readonly AttemptRecord[],
  followUps: readonly TaskRecord[],
): boolean {
  const wasBuiltOn = isEnded(status) && attempts.some(({ assignedAt }) => assignedAt >= (finishedAt ?? 0));
  const hasOwnVerdict = review !== undefined && review.through === undefined;
  return wasBuiltOn && !hasOwnVerdict && followUps.every(isGivenUp);
}

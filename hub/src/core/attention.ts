// Which ended tasks need a person, and the verdict that settles one.
import { doubtsOn, type ReviewInput } from '../../../shared/src/attention.js';
import { isCauseOfCancel } from '../../../shared/src/failures.js';
import { Refusal } from '../../../shared/src/problem.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import { isEnded } from '../../../shared/src/statuses.js';
import type { Change } from './change.js';
import { countAsUseful, countAsWaste, isWasted } from './ledger.js';
import type { AttemptRecord, TaskRecord } from './model.js';

/** For the warnings of the result that has just become the task's. */
export function noteDoubts({ state }: TaskRecord, result: AttemptReport['result']): void {
  const doubts = result?.warnings && doubtsOn(result);
  state.doubts = doubts?.length ? doubts : undefined;
}

function reasonsOf({ status, state: { failure, doubts } }: TaskRecord): string[] | undefined {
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

/** For a task that has just ended. */
export function raiseAttention(change: Change, task: TaskRecord): void {
  task.attention = reasonsOf(task) ?? null;
  if (task.attention) tally(change, task, 1);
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

/** `attempts` are the task's closed ones. Returns those of them that it changed, for the caller to store. */
export function reviewTask(
  change: Change,
  task: TaskRecord,
  attempts: readonly AttemptRecord[],
  { verdict, note, generation: seen }: ReviewInput,
  by: string,
): AttemptRecord[] {
  const { generation, finalRejections = 0 } = task.state;
  if (!isEnded(task.status)) {
    throw new Refusal('conflict', `Task ${task.id} is still ${task.status}; only an ended task can be given a verdict`);
  }
  if (seen !== undefined && seen !== generation) {
    const message = `The verdict is for attempt ${seen} of task ${task.id}, whose latest is ${generation}; look at its result again`;
    throw new Refusal('conflict', message);
  }
  clearAttention(change, task);
  task.state.review = { verdict, note: note || null, by, at: change.now, generation };
  change.taskEvent(task, 'reviewed', { verdict, by, note: note || undefined });
  return (verdict === 'rejected' ? rejectWork : acceptWork)(change, attempts, finalRejections);
}

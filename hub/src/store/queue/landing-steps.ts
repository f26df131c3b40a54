// The other tasks whose work a landing would bring along.
import { Refusal } from '../../../../shared/src/problem.js';
import { describeTask } from '../../core/dependencies.js';
import { rejectionOf } from '../../core/landing.js';
import type { AttemptId, AttemptRecord, TaskRecord, WorkId } from '../../core/model.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import { earlierSteps } from './threads.js';

const MOST_ATTEMPTS = 1_000;

export interface Step {
  task: TaskRecord;
  /** The one that was built on. */
  attempt: AttemptRecord;
}

export async function closedAttempt(unit: UnitOfWork, id: AttemptId): Promise<AttemptRecord | undefined> {
  const query = 'SELECT state FROM attempts WHERE task_seq = ? AND generation = ?';
  const [row] = await unit.sql.all<{ state: string }>(query, id.taskSeq, id.generation);
  return row && JSON.parse(row.state);
}

async function sourcesOf(unit: UnitOfWork, { taskSeq, start }: AttemptRecord): Promise<WorkId[]> {
  const [followed] = await unit.loadTasks(await earlierSteps(unit.sql, taskSeq, 1));
  // Format 1 stored no start.
  if (!start) return followed ? [{ taskSeq: followed.seq, generation: followed.state.generation, hasPatch: true }] : [];
  const { from, merged = [] } = start;
  // A follow-up that began a thread of its own has the earlier work only in the user's local changes.
  return from && (followed || from.taskSeq === taskSeq) ? [from, ...merged] : merged;
}

/** By what each attempt really started from, nearest first. A task that is no longer kept is left out. */
export async function stepsOf(unit: UnitOfWork, work: AttemptRecord): Promise<Step[]> {
  const steps: Step[] = [];
  const reached = [work];
  const seen = new Set<string>();
  for (const heir of reached) {
    for (const source of await sourcesOf(unit, heir)) {
      const key = `${source.taskSeq}.${source.generation}`;
      if (seen.has(key) || !source.hasPatch) continue;
      if (seen.add(key).size > MOST_ATTEMPTS) {
        throw new Refusal('conflict', `The work builds on more than ${MOST_ATTEMPTS} attempts; use "muster apply"`);
      }
      const attempt = await closedAttempt(unit, source);
      const [task] = await unit.loadTasks([source.taskSeq]);
      if (!attempt || !task) continue;
      reached.push(attempt);
      if (source.taskSeq !== heir.taskSeq) steps.push({ task, attempt });
    }
  }
  return steps;
}

/** `thread` holds the earlier steps of the work's own thread. The verdict on the work replaces one that they only inherited. */
export function whyStepIsRefused({ task, attempt }: Step, thread: readonly number[]): string | undefined {
  const { review, finalRejections = 0 } = task.state;
  if (attempt.rejectedAfter !== undefined && attempt.rejectedAfter < finalRejections) {
    return `It builds on attempt ${attempt.generation} of ${describeTask(task)}, which was rejected and then retried. Submit it again, on the new work`;
  }
  const isReplaced = review?.through !== undefined && thread.includes(task.seq);
  return review?.verdict === 'rejected' && !isReplaced ? `Its earlier step ${rejectionOf(task)}` : undefined;
}

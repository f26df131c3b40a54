import type { ReviewInput } from '../../../../shared/src/attention.js';
import { coversEarlierStep, giveVerdict, refuseUnlessAsSeen } from '../../core/attention.js';
import type { AttemptRecord, TaskRecord } from '../../core/model.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import { earlierSteps, followUpsOf } from './threads.js';

async function closedAttempts({ sql }: UnitOfWork, task: TaskRecord): Promise<AttemptRecord[]> {
  const rows = await sql.all<{ state: string }>('SELECT state FROM attempts WHERE task_seq = ?', task.seq);
  // An attempt that was revived has a row while it is open.
  return rows.map(({ state }): AttemptRecord => JSON.parse(state)).filter(({ outcome }) => outcome);
}

/** Resolves to the task's closed attempts. */
export async function storeOne(
  unit: UnitOfWork,
  task: TaskRecord,
  given: Parameters<typeof giveVerdict>[3],
): Promise<AttemptRecord[]> {
  const attempts = await closedAttempts(unit, task);
  for (const attempt of giveVerdict(unit.change, task, attempts, given)) await unit.rewriteAttempt(attempt);
  return attempts;
}

/** The verdict is for the whole of the work, so it passes to the earlier steps of the task's thread. */
export async function storeVerdict(unit: UnitOfWork, task: TaskRecord, input: ReviewInput, by: string): Promise<void> {
  refuseUnlessAsSeen(task, input.generation);
  await unit.flush();
  const { verdict, note } = input;
  let attempts = await storeOne(unit, task, { verdict, note, by });
  for (const step of await unit.loadTasks(await earlierSteps(unit.sql, task.seq))) {
    const rows = verdict === 'rejected' ? await followUpsOf(unit.sql, [step.seq]) : [];
    const followUps = await unit.loadTasks(rows.map(({ task_seq }) => task_seq));
    if (!coversEarlierStep(step, attempts, followUps)) return;
    attempts = await storeOne(unit, step, { verdict, note, by, through: task.id });
  }
}

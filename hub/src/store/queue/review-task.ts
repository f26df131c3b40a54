import type { ReviewInput } from '../../../../shared/src/attention.js';
import { Refusal } from '../../../../shared/src/problem.js';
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

/** A rejection could no longer stop such a push, and would seem to have done so. */
async function refuseIfBeingPushed(unit: UnitOfWork, task: TaskRecord): Promise<void> {
  const lastStep = await unit.findTask(task.state.review?.through);
  for (const id of [task.state.landingId, lastStep?.state.landingId]) {
    const pending = (await unit.findTask(id))?.state.lands?.pending;
    if (!pending) continue;
    const message = `It is too late to stop task ${task.id} by rejecting it: the commit of the landing ${id} may have reached ${pending.branch} already. Wait for that landing, or retry it if it has ended`;
    throw new Refusal('conflict', message);
  }
}

/** The verdict is for the whole of the work, so it passes to the earlier steps of the task's thread. */
export async function storeVerdict(unit: UnitOfWork, task: TaskRecord, input: ReviewInput, by: string): Promise<void> {
  refuseUnlessAsSeen(task, input.generation);
  const { verdict, note } = input;
  if (verdict === 'rejected') await refuseIfBeingPushed(unit, task);
  await unit.flush();
  let attempts = await storeOne(unit, task, { verdict, note, by });
  for (const step of await unit.loadTasks(await earlierSteps(unit.sql, task.seq))) {
    const rows = verdict === 'rejected' ? await followUpsOf(unit.sql, [step.seq]) : [];
    const followUps = await unit.loadTasks(rows.map(({ task_seq }) => task_seq));
    if (!coversEarlierStep(step, attempts, followUps)) return;
    attempts = await storeOne(unit, step, { verdict, note, by, through: task.id });
  }
}

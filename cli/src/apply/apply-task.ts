import { type Client, isEnded, type Task } from '../../../shared/client/index.js';
import { UserError } from '../../../shared/src/problem.js';
import { requireClone } from '../clone/import-work.js';
import { note } from '../output/terminal.js';
import { shortId } from '../views/values.js';
import { applyAsCommits } from './as-commits.js';
import { applyAsEdits } from './as-edits.js';
import type { Change } from './change.js';
import { openRepository, requireAtRest } from './checkout.js';
import { obtainChange } from './obtain.js';
import { nothingDone, type Outcome, type Report } from './outcome.js';
import { makePlan } from './plan.js';
import { remarksOn } from './remarks.js';
import type { Repository } from './repository.js';
import { withScratch } from './scratch.js';

export interface ApplyOptions {
  /** As commits, and not as edits. */
  commit?: boolean;
  generation?: number;
}

export interface Applied extends Outcome {
  task_id: string;
  generation: number;
}

function whyNotYet({ id, status, assignment_generation }: Task): string {
  const beside = `muster apply ${shortId(id)} --worktree DIR opens its work so far beside yours`;
  const ways = `${beside}, and --generation ${assignment_generation} applies that here`;
  return `the task is still ${status}; ${assignment_generation > 0 ? ways : `muster wait ${shortId(id)} waits for it`}`;
}

async function applyChange(repository: Repository, change: Change, asCommits: boolean): Promise<Report> {
  const isEmpty = (await repository.treeOf(change.base)) === (await repository.treeOf(change.commit));
  // Even so, a follow-up may have taken back a step that is here.
  const plan = await makePlan(repository, change);
  const needsCommits = asCommits && plan.reached.tree !== plan.end.tree;
  const report = await (needsCommits ? applyAsCommits(plan) : applyAsEdits(plan));
  return isEmpty && report.outcome.status === 'already_there' ? nothingDone('no_changes') : report;
}

/**
 * Brings a task's work into the checkout that this process is in. Remarks on the work go to standard error; `advice` is
 * for the caller to show after the outcome. A conflict is an outcome, and a refusal is a `UserError`.
 */
export async function applyTask(
  client: Client,
  task: Task,
  { commit = false, generation }: ApplyOptions = {},
): Promise<{ applied: Applied; advice: string[] }> {
  await requireClone();
  if (!isEnded(task.status) && generation === undefined) {
    throw new UserError(whyNotYet(task));
  }
  return withScratch(async (scratch) => {
    const repository = await openRepository(scratch);
    await requireAtRest(repository);
    const { attempt, change } = await obtainChange(client, task, generation, repository);
    for (const remark of await remarksOn(client, task, attempt)) note(remark);
    const { outcome, advice } = await applyChange(repository, change, commit);
    return { applied: { task_id: task.id, generation: attempt.generation, ...outcome }, advice };
  });
}

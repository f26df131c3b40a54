import { generationWithPatch } from '../../../shared/client/attempts.js';
import { type Client, isEnded, type Task } from '../../../shared/client/index.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import { requireClone } from '../clone/import-work.js';
import { withScratch } from '../clone/scratch.js';
import { note } from '../output/terminal.js';
import { shortId } from '../views/values.js';
import { listRecords, readRecords, recordApplied } from './applied.js';
import { applyAsCommits } from './as-commits.js';
import { applyAsEdits } from './as-edits.js';
import type { Change } from './change.js';
import { openRepository, requireAtRest } from './checkout.js';
import type { Past } from './earlier.js';
import { lineageOf } from './lineage.js';
import { obtainChange } from './obtain.js';
import { nothingDone, type Outcome, type Report } from './outcome.js';
import { makePlan } from './plan.js';
import { remarksOn } from './remarks.js';
import type { Repository } from './repository.js';

export interface ApplyOptions {
  /** As commits, and not as edits. */
  commit?: boolean;
  generation?: number;
  /** All of the work, whatever was applied before. */
  whole?: boolean;
}

export interface Applied extends Outcome {
  task_id: string;
  generation: number;
}

async function whyNotYet(client: Client, task: Task): Promise<string> {
  const { id, status } = task;
  const generation = await generationWithPatch(client, task, undefined).catch(() => undefined);
  const beside = `muster apply ${shortId(id)} --worktree DIR opens its work so far beside yours`;
  const ways = `${beside}, and --generation ${generation} applies that here`;
  return `the task is still ${status}; ${generation ? ways : `muster wait ${shortId(id)} waits for it`}`;
}

async function pastOf(client: Client, task: Task, repository: Repository): Promise<Past> {
  if ((await listRecords(repository)).length === 0) return { records: [], lineage: new Map() };
  const lineage = await lineageOf(client, task);
  return { lineage, records: await readRecords(repository, [...lineage.keys()]) };
}

async function applyChange(repository: Repository, change: Change, asCommits: boolean, past?: Past): Promise<Report> {
  const isEmpty = (await repository.treeOf(change.base)) === (await repository.treeOf(change.commit));
  // Even so, a follow-up may have taken back a step that is here.
  const plan = await makePlan(repository, change, past);
  for (const doubt of plan.doubts) note(doubt);
  const needsCommits = asCommits && plan.reached.tree !== plan.end.tree;
  const report = await (needsCommits ? applyAsCommits(plan) : applyAsEdits(plan));
  const isRecorded = past?.records.some(({ end }) => end.commit === change.commit) && plan.from === plan.end.tree;
  if (!isRecorded) {
    // The work is in, and the user must hear how that went.
    await recordApplied(plan.checkout, change, plan.from).catch((error: unknown) =>
      note(`a later apply will not know of this one: ${messageOf(error)}`),
    );
  }
  return isEmpty && report.outcome.status === 'already_there' ? nothingDone('no_changes') : report;
}

/**
 * Brings a task's work into the checkout that this process is in. Remarks on the work go to standard error; `advice` is
 * for the caller to show after the outcome. A conflict is an outcome, and a refusal is a `UserError`.
 */
export async function applyTask(
  client: Client,
  task: Task,
  { commit = false, generation, whole }: ApplyOptions = {},
): Promise<{ applied: Applied; advice: string[] }> {
  await requireClone();
  if (!isEnded(task.status) && generation === undefined) {
    throw new UserError(await whyNotYet(client, task));
  }
  return withScratch(async (scratch) => {
    const repository = await openRepository(scratch);
    await requireAtRest(repository);
    const { attempt, change } = await obtainChange(client, task, generation, repository);
    for (const remark of await remarksOn(client, task, attempt)) note(remark);
    const past = whole ? undefined : await pastOf(client, task, repository);
    const { outcome, advice } = await applyChange(repository, change, commit, past);
    return { applied: { task_id: task.id, generation: attempt.generation, ...outcome }, advice };
  });
}

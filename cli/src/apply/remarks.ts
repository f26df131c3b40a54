// What to know about a task's work before relying on it.
import { type Attempt, type Client, HubError, type Task } from '../../../shared/client/index.js';
import { reviewText } from '../../../shared/client/result-text.js';
import { stepsTo } from '../../../shared/client/threads.js';
import { gitIfAny } from '../clone/git.js';
import { someOf } from '../output/text.js';
import { caveatOf } from '../views/checkpoint-text.js';
import { shortId } from '../views/values.js';
import { hasAppliedWork } from './applied.js';

const STEPS_READ = 1_000;

/** The warnings that say that the work is less than the agent made. */
const PARTS_MISSING = ['files_left_out', 'commits_too_large', 'patch_incomplete', 'lfs_missing', 'start_incomplete'];

async function laterStep(client: Client, task: Task): Promise<Task | undefined> {
  const thread = await client
    .thread(task.id, { brief: true })
    .all(STEPS_READ)
    .catch((error: unknown) => {
      // An older hub knows no threads.
      if (error instanceof HubError && error.code === 'not_found') return [];
      throw error;
    });
  return thread.findLast((step) => step.id !== task.id && stepsTo(step, thread).some(({ id }) => id === task.id));
}

async function lacksLfs(): Promise<boolean> {
  return (await gitIfAny(['config', '--get-regexp', '^filter\\.lfs\\.(smudge|process)$'])) === undefined;
}

export async function remarksOn(client: Client, task: Task, attempt: Attempt): Promise<string[]> {
  const { generation, checkpoint, result } = attempt;
  const { conflict, asides = [], lfs } = checkpoint?.work ?? {};
  const id = shortId(task.id);
  const later = await laterStep(client, task);
  const marked = someOf(conflict?.paths ?? []);
  const held = task.spec.local_changes?.holds_work_of;
  const lacksHeld = held !== undefined && !(await hasAppliedWork(held));
  return [
    lacksHeld &&
      `this work builds on that of ${shortId(held)}, and does not include it; if your files lack that, apply it too`,
    caveatOf(task, attempt, 'work'),
    result?.verification?.passed === false && `this work failed its checks; see muster show ${id}`,
    task.review?.verdict === 'rejected' &&
      task.review.generation === generation &&
      `this work was ${reviewText(task.review)}`,
    marked && `this work has unresolved conflict markers in ${marked}`,
    ...(result?.warnings ?? []).map(({ code, message }) => PARTS_MISSING.includes(code) && message),
    asides.length > 0 &&
      `some work was set aside, and is not applied; see muster fetch ${id} --generation ${generation}`,
    lfs &&
      (await lacksLfs()) &&
      'Git LFS is not set up here, so its files are pointers; run git lfs install and git lfs checkout',
    later && `the task has a later step, ${shortId(later.id)} (${later.status}), whose changes are not in this work`,
  ].filter((remark): remark is string => Boolean(remark));
}

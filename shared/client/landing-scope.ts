// What a landing would add to a branch, and which of that a reviewer cannot read in the diff.
import type { Work } from '../src/checkpoint.js';
import { firstFew } from '../src/first-few.js';
import { LIMITS } from '../src/limits.js';
import { isSameRepo } from '../src/repository.js';
import type { Task } from '../src/task.js';
import type { Client } from './client.js';
import { unlessGone } from './hub-error.js';
import type { FileDiff } from './patch.js';
import { stepsTo } from './threads.js';

const PATHS_NAMED = 5;
const LFS_POINTER = /^oid sha256:[0-9a-f]{64}$/;

/** In brief and oldest first: the tasks of its thread and its chains whose work is in the patch of `task`. */
export async function earlierSteps(client: Client, task: Task): Promise<Task[]> {
  const { follow_up_of, starts_from, workspace } = task.spec;
  if (!workspace || (follow_up_of === undefined && !starts_from?.length)) return [];
  const found = new Map<string, Task>();
  // A set's iteration also visits what is added meanwhile.
  const wanted = new Set([task.id]);
  for (const id of wanted) {
    if (found.size > LIMITS.threadSteps) break;
    if (found.has(id)) continue;
    const thread = await client.thread(id, { brief: true }).all(LIMITS.pageItems).catch(unlessGone);
    const last = thread?.find((step) => step.id === id);
    for (const step of thread && last ? stepsTo(last, thread) : []) {
      if (!step.spec.workspace || !isSameRepo(step.spec.workspace.repo, workspace.repo)) continue;
      found.set(step.id, step);
      for (const source of step.spec.starts_from ?? []) wanted.add(source);
    }
  }
  found.delete(task.id);
  return [...found.values()].sort((a, b) => (a.finished_at ?? '').localeCompare(b.finished_at ?? ''));
}

/** What a reviewer should know of an earlier step. */
export function stepRemark({ landed, review, attention }: Task): string | undefined {
  if (landed) return `already on ${landed.branch}`;
  if (review?.verdict === 'rejected') return 'rejected, so nothing that builds on it lands';
  return attention.length > 0 ? `in doubt: ${attention.join(', ')}` : undefined;
}

/** A chain has them through its first task, so the work tells, and not the task's fields. */
export function hasLocalChanges(work: Work | null | undefined): boolean {
  return work?.local !== undefined && work.local.commit !== work.base_commit;
}

export async function startedFromLocalChanges(client: Client, task: Task): Promise<boolean> {
  for await (const { generation, checkpoint } of client.attempts(task.id)) {
    if (generation === task.assignment_generation) return hasLocalChanges(checkpoint?.work);
  }
  return false;
}

export const LOCAL_CHANGES_REMARK =
  'The work started from local changes. The diff leaves them out, and so does a landing unless it is asked for them.';

/** Nothing if there are no such files. */
export function remarkOnFiles(what: string, files: readonly FileDiff[]): string[] {
  if (files.length === 0) return [];
  const paths = files.map(({ path }) => path);
  return [`${what}: ${firstFew(paths, PATHS_NAMED)}.`];
}

/** One NUL byte makes git take a source file for binary, and its diff then shows no line of it. */
export function unreadableFiles(files: readonly FileDiff[]): string[] {
  const kept = files.filter(({ notes }) => !notes.includes('deleted'));
  const isPointer = ({ lines }: FileDiff): boolean =>
    lines.some(({ kind, text }) => kind === 'added' && LFS_POINTER.test(text));
  return [
    ...remarkOnFiles(
      'Binary, so the diff does not show the content',
      kept.filter(({ notes }) => notes.includes('binary')),
    ),
    ...remarkOnFiles('In Git LFS, so the diff does not show the content', kept.filter(isPointer)),
  ];
}

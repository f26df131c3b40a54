// What a user had not pushed, as one more piece of work that an attempt starts from.
import { rm } from 'node:fs/promises';
import type { LocalChanges } from '../../../shared/src/task-spec.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { AttemptFolder } from '../execution/attempt-folder.js';
import { HubRefusal } from '../link/hub-api.js';
import type { Clone } from './checkout.js';
import type { Checkout, Start } from './checkout-state.js';
import type { Imported } from './earlier-work.js';
import { Merger } from './merging.js';
import type { Mirror } from './mirror.js';

export interface SentChanges extends LocalChanges {
  download(file: string): Promise<void>;
}

function unusable(cause: string): AttemptFailure {
  return new AttemptFailure('invalid_task', `The task's local changes cannot be used: ${cause}`);
}

/** Call it before the mirror is cloned, since it may have to ask the repository for that commit. */
export async function requireBase(mirror: Mirror, { base_commit }: LocalChanges): Promise<void> {
  if ((await mirror.find(base_commit)) === base_commit) return;
  const advice = 'Run "git fetch --prune" in your clone, and submit the task again.';
  throw unusable(`the repository lacks the commit ${base_commit.slice(0, 12)}, which they build on. ${advice}`);
}

export async function importLocalChanges({ git }: Clone, folder: AttemptFolder, sent: SentChanges): Promise<Start> {
  const file = folder.file('local.bundle');
  await sent.download(file).catch((error: unknown) => {
    throw error instanceof HubRefusal ? unusable(error.message) : error;
  });
  const unpacked = await git.try('bundle', 'unbundle', file);
  await rm(file);
  if (unpacked.code !== 0) throw unusable(git.failure('git bundle failed', unpacked).message);
  const { commit, base_commit: base } = sent;
  if ((await git.commitOf(commit)) !== commit || !(await git.isAncestor(base, commit))) {
    throw unusable(`their bundle has no commit ${commit.slice(0, 12)} that builds on ${base.slice(0, 12)}.`);
  }
  return { commit, base };
}

/** `base` with the local changes alone: the task's `own`, and those that the earlier work started from. */
export async function mergeLocalChanges(
  clone: Clone,
  base: string,
  own: Start | undefined,
  imported: readonly Imported[],
): Promise<Checkout['local']> {
  const pieces = imported.flatMap(({ work, base }) => (work?.local ? { ...work.local, base } : []));
  if (own) pieces.unshift({ ...own, sent: own.commit });
  const [first] = pieces;
  return first && { base, sent: first.sent, commit: (await new Merger(clone).merge(base, pieces)).commit };
}

// What a user had not pushed, as one more piece of work that an attempt starts from.
import { rm } from 'node:fs/promises';
import { LIMITS } from '../../../shared/src/limits.js';
import type { LocalChanges } from '../../../shared/src/task-spec.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Logbook } from '../attempt/logbook.js';
import type { AttemptFolder } from '../execution/attempt-folder.js';
import { HubRefusal } from '../link/hub-api.js';
import type { Clone } from './checkout.js';
import type { Checkout, Start } from './checkout-state.js';
import { countChanges } from './count-changes.js';
import type { Imported } from './earlier-work.js';
import { type Git, shown } from './git.js';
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
  const { commit, base_commit: base } = sent;
  if (commit === base) return { commit, base };
  const file = folder.file('local.bundle');
  await sent.download(file).catch((error: unknown) => {
    throw error instanceof HubRefusal ? unusable(error.message) : error;
  });
  const unpacked = await git.try('bundle', 'unbundle', file);
  await rm(file);
  if (unpacked.code !== 0) throw unusable(git.failure('git bundle failed', unpacked).message);
  if ((await git.commitOf(commit)) !== commit || !(await git.isAncestor(base, commit))) {
    throw unusable(`their bundle has no commit ${commit.slice(0, 12)} that builds on ${base.slice(0, 12)}.`);
  }
  return { commit, base };
}

/** The agent could resolve a conflict, but then its patch would no longer apply to what the user has. */
async function withOwn(clone: Clone, base: string, own: Start): Promise<Checkout['local']> {
  const { commit, conflicts } = await new Merger(clone).merge(base, [own]);
  if (conflicts.length === 0) return { base, commit, sent: own.commit };
  const paths = conflicts.slice(0, LIMITS.conflictsNamed).map(shown).join(', ');
  const advice = 'Merge it into your clone first, or leave out the ref.';
  throw new AttemptFailure('merge_conflict', `The local changes conflict with the task's ref in ${paths}. ${advice}`);
}

/** Where they conflict with the repository, they are taken for a draft of what the user has pushed since. */
async function withEarlier(
  clone: Clone,
  base: string,
  imported: readonly Imported[],
  logbook: Pick<Logbook, 'warn'>,
): Promise<Checkout['local']> {
  const pieces = imported.flatMap(({ work, base }) => (work?.local ? { ...work.local, base } : []));
  const [first] = pieces;
  if (!first) return undefined;
  const merged = await new Merger(clone).merge(base, pieces);
  if (merged.conflicts.length === 0) return { base, commit: merged.commit, sent: first.sent };
  const paths = merged.conflicts.slice(0, LIMITS.conflictsNamed).map(shown).join(', ');
  logbook.warn('local_changes_outdated', `The earlier local changes gave way to newer ones in ${paths}.`);
  let commit = base;
  for (const piece of pieces) commit = await new Merger(clone).addYielding(commit, piece);
  return { base, commit, sent: first.sent };
}

/** `base` with the local changes alone. The task's `own` take the place of those that the earlier work started from. */
export function mergeLocalChanges(
  clone: Clone,
  base: string,
  { own, imported }: { own: Start | undefined; imported: readonly Imported[] },
  logbook: Pick<Logbook, 'warn'>,
): Promise<Checkout['local']> {
  return own ? withOwn(clone, base, own) : withEarlier(clone, base, imported, logbook);
}

/**
 * Whether the agent has gone back behind the local changes, as by a new branch from `origin/main`. Its patch would then
 * undo them. After a rebase or an amend they are not in its history either, but its files are still nearer to them.
 */
export async function hasLeftLocalChanges(
  git: Git,
  { local, base, head, tree }: Record<'local' | 'base' | 'head' | 'tree', string>,
): Promise<boolean> {
  if (local === base || (await git.isAncestor(local, head))) return false;
  const distanceFrom = async (commit: string): Promise<number> => {
    const { files, insertions, deletions } = await countChanges(git, commit, tree);
    return files + insertions + deletions;
  };
  return (await distanceFrom(base)) < (await distanceFrom(local));
}

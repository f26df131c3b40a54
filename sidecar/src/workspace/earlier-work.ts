// Turns what the hub has of an earlier attempt into commits of this attempt's clone.

import { rm, stat } from 'node:fs/promises';
import type { Aside, CheckpointPart, Work } from '../../../shared/src/checkpoint.js';
import type { Source } from '../../../shared/src/messages.js';
import type { AttemptFolder } from '../execution/attempt-folder.js';
import type { Clone } from './checkout.js';
import { gitIn } from './checkout-state.js';
import type { GitAccess } from './git.js';
import { submoduleAt } from './submodules.js';

export interface EarlierWork extends Source {
  download(part: CheckpointPart, file: string): Promise<void>;
}

export interface Imported {
  source: EarlierWork;
  base: string;
  commit: string;
  /** Absent if only its patch could be used. */
  work?: Work;
}

export class DoesNotApply extends Error {
  override name = 'DoesNotApply';
}

export function describeSource({ task_id, name, generation }: Source): string {
  return `task ${name === null ? task_id : `${JSON.stringify(name)} (${task_id})`}, attempt ${generation}`;
}

/** The same patch on the same commit gives the same commit on every machine, so a diamond has one root. */
export async function commitPatch(
  { git }: Clone,
  folder: AttemptFolder,
  source: EarlierWork,
  base: string,
): Promise<string> {
  const file = folder.file('earlier.patch');
  await source.download('patch', file);
  if ((await stat(file)).size === 0) return base;
  const scratch = git.with({ GIT_INDEX_FILE: folder.file('earlier.index') });
  await scratch.run('read-tree', base);
  const apply = ['apply', '--cached', '--whitespace=nowarn'];
  const applied = await scratch.try(...apply, '--', file);
  if (applied.code !== 0 && !(await scratch.succeeds(...apply, '--3way', '--', file))) {
    throw new DoesNotApply(git.failure('git apply failed', applied).message);
  }
  await rm(file);
  const message = `The work of task ${source.task_id}`;
  return git.commit(await scratch.run('write-tree'), [base], message, await git.newestTime([base]));
}

/** `base` is the source's own, or what takes its place because the repository no longer has that. */
export async function importWork(
  clone: Clone,
  folder: AttemptFolder,
  source: EarlierWork,
  base: string,
): Promise<Imported> {
  const work = source.checkpoint?.work;
  if (work?.base_commit !== base) return { source, base, commit: await commitPatch(clone, folder, source, base) };
  if (work.bundle) {
    const file = folder.file('earlier.bundle');
    await source.download('bundle', file);
    const unpacked = await clone.git.succeeds('bundle', 'unbundle', file);
    await rm(file);
    // A clone that is shallower than the earlier one may lack a commit that the bundle needs.
    if (!unpacked) return { source, base, commit: await commitPatch(clone, folder, source, base) };
  }
  return { source, base, commit: work.commit, work };
}

async function restoreAside(access: GitAccess, { git, folder }: Clone, aside: Aside, branch: string): Promise<boolean> {
  const { kind, name, commit, ref } = aside;
  if (kind === 'stash') return git.succeeds('stash', 'store', '--quiet', `--message=${name}`, commit);
  if (kind === 'worktree') return false;
  if (kind === 'submodule') {
    const inner = submoduleAt(folder, name);
    if (!inner) return false;
    const patch = await git.bytes('cat-file', 'blob', `${commit}:changes.patch`);
    // The patch has its files' content, and could name any Git LFS server.
    return gitIn(access, inner)
      .with({ GIT_LFS_SKIP_SMUDGE: '1' })
      .fed(patch)
      .succeeds('apply', '--index', '--whitespace=nowarn');
  }
  if (kind === 'tag') return git.succeeds('update-ref', `refs/tags/${name}`, commit);
  const isFree = kind === 'branch' && name !== branch;
  return git.succeeds(
    'update-ref',
    `refs/heads/${isFree ? name : `saved/${commit.slice(0, 8)}-${ref.replaceAll('/', '-')}`}`,
    commit,
  );
}

/** Puts stashes, branches and a submodule's edits back. Returns those that it could not. `branch` is checked out. */
export async function restoreAsides(
  access: GitAccess,
  clone: Clone,
  asides: readonly Aside[],
  branch: string,
): Promise<Aside[]> {
  const left: Aside[] = [];
  // The newest stash is listed first, and must be stored last.
  for (const aside of asides.toReversed()) if (!(await restoreAside(access, clone, aside, branch))) left.unshift(aside);
  return left;
}

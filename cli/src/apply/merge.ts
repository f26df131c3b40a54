// A three-way merge that touches nothing of the user's. `git merge-tree` could do it only from git 2.38 on.
import { mkdirSync, rmSync } from 'node:fs';
import { GitRefusal } from '../clone/git.js';
import { statOf } from './disk.js';
import type { Repository } from './repository.js';
import { type Entry, isSubmodule, pathsOf, readFiles, setEntries, unmergedEntries } from './trees.js';

export interface Merged {
  /** The files as git would leave them, with any markers. */
  tree: string;
  /** What git would leave in the index for each conflict. */
  conflicts: Entry[];
}

const HAS_CONFLICTS = 1;
const OURS = 2;

/** Git wrote only the files that the merge changed, so a conflict that has no file keeps the user's side. */
async function takeAsLeft(aside: Repository, conflicts: readonly Entry[]): Promise<void> {
  const found = new Map(pathsOf(conflicts).map((path) => [path, statOf(aside, path)]));
  const written = [...found].flatMap(([path, stats]) => (stats && !stats.isDirectory() ? path : []));
  const kept = conflicts.filter((entry) => entry.stage === OURS && (isSubmodule(entry) || !found.get(entry.path)));
  await readFiles(aside, written);
  await setEntries(aside, [
    ...(await unmergedEntries(aside)).map((entry) => ({ ...entry, mode: '000000' })),
    ...kept.map((entry) => ({ ...entry, stage: 0 })),
  ]);
  // A file that had to make way for a folder is beside it, under a new name.
  await readFiles(aside, await aside.records(['ls-files', '-z', '--others']));
}

/** Takes trees. `label` names the side of `theirs` in the markers. */
export async function mergeTrees(
  repository: Repository,
  { base, ours, theirs }: Record<'base' | 'ours' | 'theirs', string>,
  label = 'work',
): Promise<Merged> {
  if (theirs === base || theirs === ours) return { tree: ours, conflicts: [] };
  if (ours === base) return { tree: theirs, conflicts: [] };
  const folder = repository.scratchPath();
  const index = repository.scratchPath();
  mkdirSync(folder);
  const env = { [`GITHEAD_${ours}`]: 'yours', [`GITHEAD_${theirs}`]: label, GIT_LFS_SKIP_SMUDGE: '1' };
  const aside = repository.aside(index, folder).with({ env });
  try {
    await aside.run(['read-tree', ours]);
    await aside.run(['merge-recursive', base, '--', ours, theirs]).catch((error: unknown) => {
      if (!(error instanceof GitRefusal) || error.status !== HAS_CONFLICTS) throw error;
    });
    const conflicts = await unmergedEntries(aside);
    if (conflicts.length > 0) await takeAsLeft(aside, conflicts);
    return { tree: await aside.run(['write-tree']), conflicts };
  } finally {
    for (const path of [folder, index]) rmSync(path, { recursive: true, force: true });
  }
}

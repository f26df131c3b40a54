// What to tell a user who is left with a conflict.
import { relative, resolve } from 'node:path';
import { someOf } from '../output/text.js';
import type { Checkout } from './checkout.js';
import { type GitPath, type Repository, shown } from './repository.js';
import { changedPaths, type Difference, entriesAt, isAbsent, pathsOf, treeWith } from './trees.js';

/** As git takes them in the folder that the user is in. */
export function namedFromHere({ root }: Repository, paths: readonly GitPath[]): string {
  return someOf(paths.map((path) => relative('.', resolve(root, shown(path)))));
}

/**
 * `git reset --hard` would rewrite files that the work never touched, and the safety copy lacks some of those. A
 * `read-tree` of two trees writes only where they differ, whatever the user has resolved, and from any folder.
 */
async function undoCommands(
  { repository, staged, files }: Checkout,
  changes: readonly Difference[],
  conflicts: readonly GitPath[],
): Promise<string[]> {
  const earlier = await entriesAt(repository, files, [...pathsOf(changes), ...conflicts]);
  const added = changes.filter(({ was }) => isAbsent(was)).map(({ now }) => now);
  const cleared = earlier.map((entry) => ({ ...entry, mode: '000000' }));
  const from = (await treeWith(repository, staged, [...cleared, ...added])).slice(0, 12);
  const to = (await treeWith(repository, staged, earlier)).slice(0, 12);
  return [from, `-u ${from} ${to}`, staged.slice(0, 12)].map((trees) => `git read-tree --reset ${trees}`);
}

export async function undoAdvice(
  checkout: Checkout,
  { changes, copy }: { changes: readonly Difference[]; copy?: string },
  conflicts: readonly GitPath[],
  hasCommitted: boolean,
): Promise<string[]> {
  const { repository, head, committed, staged, files } = checkout;
  const commands = await undoCommands(checkout, changes, conflicts);
  if (hasCommitted) commands.push(`git reset --soft ${head.slice(0, 12)}`);
  const stagedPaths = await changedPaths(repository, committed, staged);
  const unstaged = await changedPaths(repository, staged, files);
  const displaced = conflicts.filter((path) => stagedPaths.has(path) && unstaged.has(path));
  return [
    ...(displaced.length > 0 ? [`what you had staged of ${namedFromHere(repository, displaced)} is in ${copy}^2`] : []),
    `to undo it all: ${commands.join(' && ')}`,
  ];
}

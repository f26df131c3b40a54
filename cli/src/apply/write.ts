// The one place that changes the user's files: all the way, or not at all.
import { chmodSync, readdirSync, rmdirSync, unlinkSync } from 'node:fs';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import { copyIndex } from '../clone/scratch.js';
import type { Checkout } from './checkout.js';
import { foldersOf, isFile, statOf } from './disk.js';
import { type GitPath, named, type Repository } from './repository.js';
import { saveEdits } from './safety-copy.js';
import {
  type Difference,
  differences,
  type Entry,
  entriesAt,
  isAbsent,
  isSubmodule,
  pathsOf,
  setEntries,
} from './trees.js';
import { saveUnfiltered } from './unfiltered.js';

export interface Target {
  files: string;
  /** The index stays as it is at every other path. */
  entries: Entry[];
  /** The commit that HEAD moves to. */
  head?: string;
}

/** The first thing at or under `path` that is not among `leaving`. An empty folder is nothing. */
function firstStranger(repository: Repository, path: GitPath, leaving: ReadonlySet<GitPath>): GitPath | undefined {
  const stats = statOf(repository, path);
  if (!stats) return undefined;
  if (!stats.isDirectory()) return leaving.has(path) ? undefined : path;
  for (const name of readdirSync(repository.onDisk(path), 'latin1')) {
    const stranger = firstStranger(repository, `${path}/${name}`, leaving);
    if (stranger !== undefined) return stranger;
  }
  return undefined;
}

/** Git would overwrite an ignored file without a word, and no safety copy has these. */
export function refuseObstacles({ repository, skipped }: Checkout, changes: readonly Difference[]): void {
  const isLeftOut = (folder: GitPath): boolean => skipped.has(folder) && !statOf(repository, folder);
  const hidden = pathsOf(changes).filter((path) => skipped.has(path) || foldersOf(path).some(isLeftOut));
  if (hidden.length > 0) {
    const ways = 'widen it with git sparse-checkout add, or clear the mark with git update-index --no-skip-worktree';
    throw new UserError(`the work changes ${named(hidden)}, outside the sparse checkout or marked as such; ${ways}`);
  }
  const leaving = new Set(pathsOf(changes.filter(({ now }) => isAbsent(now))));
  const obstacles = changes.flatMap(({ path, was, now }) => {
    if (isAbsent(now) || !(isAbsent(was) || isSubmodule(was))) return [];
    const noFolder = foldersOf(path).find((folder) => statOf(repository, folder)?.isDirectory() === false);
    if (noFolder !== undefined) return leaving.has(noFolder) ? [] : noFolder;
    if (isSubmodule(now) && !isFile(repository, path)) return [];
    return firstStranger(repository, path, leaving) ?? [];
  });
  if (obstacles.length > 0) {
    throw new UserError(`move ${named([...new Set(obstacles)])} out of the work's way first; git does not track it`);
  }
}

function removeWithEmptyFolders(repository: Repository, path: GitPath): void {
  if (isFile(repository, path)) unlinkSync(repository.onDisk(path));
  for (const folder of foldersOf(path).reverse()) {
    const place = repository.onDisk(folder);
    if (statOf(repository, folder)?.isDirectory() && readdirSync(place).length === 0) rmdirSync(place);
  }
}

/** Puts back the files at the paths of `changes`, as `checkout` has them. */
export async function restoreFiles(
  { repository, filesIndex }: Checkout,
  changes: readonly Difference[],
): Promise<void> {
  for (const { path, was } of changes) if (isAbsent(was)) removeWithEmptyFolders(repository, path);
  const earlier = pathsOf(changes.filter(({ was }) => !isAbsent(was)));
  await repository.aside(filesIndex).records(['checkout-index', '--force', '-z', '--stdin'], earlier);
}

/** Ctrl-C also ends the git that is running. This process must outlive it, to undo what it began. */
export async function uninterrupted<T>(work: () => Promise<T>): Promise<T> {
  const signals = ['SIGINT', 'SIGTERM', 'SIGHUP'];
  const carryOn = (): void => {};
  for (const signal of signals) process.on(signal, carryOn);
  try {
    return await work();
  } finally {
    for (const signal of signals) process.off(signal, carryOn);
  }
}

/** Runs `undo` after `error`, and throws what the user has to know. */
export async function failAfterUndoing(error: unknown, undo: () => Promise<void>): Promise<never> {
  const cause = messageOf(error);
  await undo().catch((second: unknown) => {
    throw new UserError(`${cause}; the checkout is half changed, and putting it back failed too: ${messageOf(second)}`);
  });
  throw new UserError(`nothing was applied: ${cause}`, { cause: error });
}

/** Git writes a file anew, for all to read. Returns what makes the private ones among `changes` so again. */
function keepPrivate(repository: Repository, changes: readonly Difference[]): () => void {
  const paths = pathsOf(changes).filter((path) => ((statOf(repository, path)?.mode ?? 0o077) & 0o077) === 0);
  return () => {
    for (const path of paths) {
      const stats = statOf(repository, path);
      if (stats?.isFile()) chmodSync(repository.onDisk(path), stats.mode & 0o700);
    }
  };
}

/** Returns how the files changed, and the safety copy. `label` names the work. */
export async function writeCheckout(
  checkout: Checkout,
  { files, entries, head }: Target,
  label: string,
): Promise<{ changes: Difference[]; copy?: string }> {
  const { repository } = checkout;
  const changes = await differences(repository, checkout.files, files);
  refuseObstacles(checkout, changes);
  const aside = repository.aside(copyIndex(checkout.filesIndex, repository.scratchPath()));
  const move = ['-m', '-u', checkout.files, files];
  // This refuses a file that has been edited since it was read, which no undoing may touch.
  await aside.run(['read-tree', '--dry-run', ...move]);
  const copy = await saveEdits(checkout, label, pathsOf([...changes, ...entries]));
  // An undo also rewrites a file that conflicts and has no markers.
  await saveUnfiltered(checkout, pathsOf([...changes, ...entries.filter(({ stage }) => stage)]));
  const makePrivate = keepPrivate(repository, changes);
  await uninterrupted(async () => {
    let undoIndex: Entry[] = [];
    try {
      await aside.run(['read-tree', ...move]);
      await setEntries(repository, entries);
      if (head) {
        undoIndex = await entriesAt(repository, checkout.staged, pathsOf(entries));
        await repository.run(['update-ref', '-m', `apply ${label}`, 'HEAD', head, checkout.head]);
      }
    } catch (error) {
      await failAfterUndoing(error, async () => {
        await restoreFiles(checkout, changes);
        await setEntries(repository, undoIndex);
      });
    } finally {
      makePrivate();
    }
  });
  // Until then, git's lower commands take each new entry for an edit. It is no loss if it fails.
  if (entries.length > 0) await repository.ask('update-index', '-q', '--unmerged', '--refresh');
  return { changes, copy };
}

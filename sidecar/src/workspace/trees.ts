// Reading and changing git's trees, with no work tree.
import { removeFile } from '../execution/clean-up.js';
import { type Git, type GitPath, nulEnded, pathOf } from './git.js';

export const PLAIN_FILE = '100644';
export const EXECUTABLE = '100755';
export const GITLINK = '160000';
export const ABSENT = '000000';

/** A mode of all zeros stands for no file. */
export interface Entry {
  mode: string;
  id: string;
}

export const isAbsent = ({ mode }: Entry): boolean => mode === ABSENT;

export interface Difference {
  path: GitPath;
  was: Entry;
  now: Entry;
}

/** A record for `git update-index --index-info`. */
export const entryEdit = (path: GitPath, { mode, id }: Entry): string => `${mode} ${id}\t${path}`;
/** `anyId` gives the length of the repository's ids. */
export const removal = (path: GitPath, anyId: string): string =>
  entryEdit(path, { mode: ABSENT, id: '0'.repeat(anyId.length) });

export function parseRawDiff(records: readonly GitPath[]): Difference[] {
  const differences: Difference[] = [];
  for (let at = 0; at + 1 < records.length; at += 2) {
    const [wasMode = '', mode = '', wasId = '', id = ''] = (records[at] as string).slice(1).split(' ');
    differences.push({ path: records[at + 1] as GitPath, was: { mode: wasMode, id: wasId }, now: { mode, id } });
  }
  return differences;
}

export async function diffEntries(git: Git, from: string, to: string, ...flags: string[]): Promise<Difference[]> {
  return parseRawDiff(await git.records('diff-tree', '-r', '-z', '--ignore-submodules=none', ...flags, from, to));
}

/** What `tree` has at those of `paths` that it holds. */
export async function entriesAt(git: Git, tree: string, paths: readonly GitPath[]): Promise<Map<GitPath, Entry>> {
  const wanted = new Set(paths);
  const records = wanted.size > 0 ? await git.records('ls-tree', '-r', '-z', '--full-tree', tree) : [];
  const found = new Map<GitPath, Entry>();
  for (const record of records) {
    const path = pathOf(record);
    const [mode = '', , id = ''] = wanted.has(path) ? record.split(/\s/) : [];
    if (mode) found.set(path, { mode, id });
  }
  return found;
}

export async function editIndex(git: Git, edits: readonly string[]): Promise<void> {
  if (edits.length > 0) await git.fed(nulEnded(edits)).run('update-index', '-z', '--replace', '--index-info');
}

/** A new tree, made in the scratch file `index`. With no `tree` it starts from an empty one. */
export async function editTree(
  git: Git,
  index: string,
  tree: string | undefined,
  edits: readonly string[],
): Promise<string> {
  await removeFile(index);
  const scratch = git.with({ GIT_INDEX_FILE: index });
  await scratch.run('read-tree', tree ?? '--empty');
  await editIndex(scratch, edits);
  return scratch.run('write-tree');
}

/** Plumbing, so that no `diff.*` setting of the user's changes the format. */
export function patchCommand(from: string, to: string): string[] {
  const format = ['--patch', '--binary', '--find-renames', '--no-ext-diff', '--no-textconv', '--no-color'];
  return ['diff-tree', '-r', '--ignore-submodules=none', ...format, from, to];
}

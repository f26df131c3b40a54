// Differences between trees, and edits to an index.
import type { GitPath, Repository } from './repository.js';

export interface Entry {
  /** `000000` where there is no file. */
  mode: string;
  id: string;
  /** Of a conflict: 1 is the base, 2 the user's side and 3 the work's. */
  stage?: number;
  path: GitPath;
}

export interface Difference {
  path: GitPath;
  was: Entry;
  now: Entry;
}

export const isAbsent = ({ mode }: Entry): boolean => mode === '000000';
export const isSubmodule = ({ mode }: Entry): boolean => mode === '160000';

export const pathsOf = (items: readonly { path: GitPath }[]): GitPath[] => [...new Set(items.map(({ path }) => path))];

export async function differences(repository: Repository, from: string, to: string): Promise<Difference[]> {
  if (from === to) return [];
  const options = ['-r', '-z', '--raw', '--no-abbrev', '--no-renames', '--ignore-submodules=none'];
  const records = await repository.records(['diff-tree', ...options, from, to, '--']);
  const found: Difference[] = [];
  for (let at = 0; at < records.length; at += 2) {
    const [wasMode = '', mode = '', wasId = '', id = ''] = (records[at] as string).slice(1).split(' ');
    const path = records[at + 1] as string;
    found.push({ path, was: { mode: wasMode, id: wasId, path }, now: { mode, id, path } });
  }
  return found;
}

export async function changedPaths(repository: Repository, from: string, to: string): Promise<Set<GitPath>> {
  return new Set(pathsOf(await differences(repository, from, to)));
}

export async function unmergedEntries(repository: Repository): Promise<Entry[]> {
  return (await repository.records(['ls-files', '-z', '--unmerged'])).map((record) => {
    const tab = record.indexOf('\t');
    const [mode = '', id = '', stage] = record.slice(0, tab).split(' ');
    return { mode, id, stage: Number(stage), path: record.slice(tab + 1) };
  });
}

/** Puts `entries` in the place of all that the index has for their paths, in one step. */
export async function setEntries(repository: Repository, entries: readonly Entry[]): Promise<void> {
  if (entries.length === 0) return;
  const removals = entries.map(({ id, path }) => `0 ${id} 0\t${path}`);
  const additions = entries
    .filter((entry) => !isAbsent(entry))
    .map(({ mode, id, stage = 0, path }) => `${mode} ${id} ${stage}\t${path}`);
  await repository.records(['update-index', '-z', '--index-info'], [...removals, ...additions]);
}

/** `tree` with `entries` in the place of what it has at their paths. */
export async function treeWith(repository: Repository, tree: string, entries: readonly Entry[]): Promise<string> {
  if (entries.length === 0) return tree;
  const aside = repository.aside();
  await aside.run(['read-tree', tree]);
  await setEntries(aside, entries);
  return aside.run(['write-tree']);
}

/** What `tree` has at each of `paths`, which may be nothing. */
export async function entriesAt(repository: Repository, tree: string, paths: readonly GitPath[]): Promise<Entry[]> {
  const all = await differences(repository, await repository.run(['mktree']), tree);
  const found = new Map(all.map(({ path, now }) => [path, now]));
  return [...new Set(paths)].map((path) => found.get(path) ?? { mode: '000000', id: '0'.repeat(tree.length), path });
}

/** Makes the index say of `paths` what the disk does. */
export async function readFiles(repository: Repository, paths: readonly GitPath[]): Promise<void> {
  if (paths.length === 0) return;
  await repository.records(['update-index', '-z', '--add', '--remove', '--replace', '--stdin'], paths);
}

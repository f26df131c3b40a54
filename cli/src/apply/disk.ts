// Looks at a work tree's files as git does: a link is a file, and nothing lies beyond one.
import { lstatSync, type Stats } from 'node:fs';
import type { GitPath, Repository } from './repository.js';

/** The folders that lead to `path`, from the top down. */
export function foldersOf(path: GitPath): GitPath[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

export function statOf(repository: Repository, path: GitPath): Stats | undefined {
  const look = (place: GitPath): Stats | undefined => lstatSync(repository.onDisk(place), { throwIfNoEntry: false });
  return foldersOf(path).every((folder) => look(folder)?.isDirectory()) ? look(path) : undefined;
}

export function isFile(repository: Repository, path: GitPath): boolean {
  const stats = statOf(repository, path);
  return stats !== undefined && (stats.isFile() || stats.isSymbolicLink());
}

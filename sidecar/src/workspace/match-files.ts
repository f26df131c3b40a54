import { type Dirent, existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { resolve, sep } from 'node:path';
import { globSync, isDynamicPattern } from 'tinyglobby';
import { type Fence, isInside as isFenced } from '../sandbox/fence.js';

export interface Matches {
  /** `path` is the real one, inside the folder. */
  files: { name: string; path: string }[];
  /** Globs that name a way out of the folder outright. */
  outside: string[];
  /** What a glob matched that is not a file inside the folder. */
  refused: { name: string; reason: string }[];
}

export const LEADS_OUTSIDE = "it leads outside the task's folder";

/** The folders that a glob names before its first wildcard. */
function fixedFolder(glob: string): string {
  const folders = glob.split('/').slice(0, -1);
  const wild = folders.findIndex((name) => name !== '' && isDynamicPattern(name));
  return folders.slice(0, wild < 0 ? undefined : wild).join('/');
}

/** Finds the files that `globs` name under `folder`, and follows a link only as far as that stays inside. */
export function matchFiles(folder: string, globs: string[], fence?: Fence): Matches {
  const root = realpathSync(folder);
  const prefix = root.endsWith(sep) ? root : root + sep;
  const isInside = (real: string): boolean => (real + sep).startsWith(prefix) && (!fence || isFenced(fence, real));
  const matches: Matches = { files: [], outside: [], refused: [] };

  /** Shows links as files, which the globber would pass over in silence, and lists no folder outside. */
  const list = (path: string): Dirent[] => {
    if (!isInside(realpathSync(path))) return [];
    const entries = readdirSync(path, { withFileTypes: true }).filter(({ name }) => name !== '.git');
    return entries.map((entry) => (entry.isDirectory() ? entry : Object.assign(entry, { isFile: () => true })));
  };
  const fs = { readdirSync: list as unknown as typeof readdirSync };

  for (const glob of globs) {
    const named = resolve(root, isDynamicPattern(glob) ? fixedFolder(glob) : glob);
    if (existsSync(named) && !isInside(realpathSync(named))) matches.outside.push(glob);
  }
  for (const name of globSync(globs, { cwd: root, dot: true, followSymbolicLinks: false, fs }).sort()) {
    try {
      const path = realpathSync(resolve(root, name));
      if (!isInside(path)) matches.refused.push({ name, reason: LEADS_OUTSIDE });
      else if (statSync(path).isFile()) matches.files.push({ name, path });
      else matches.refused.push({ name, reason: 'it is not a file' });
    } catch {
      matches.refused.push({ name, reason: 'it is a link that leads nowhere' });
    }
  }
  return matches;
}

// Finds the repositories inside a checkout: submodules, linked worktrees, and what is left of either in `.git`.

import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import { asGitPath, type Git, type GitPath, onDisk } from './git.js';
import { entriesAt, GITLINK } from './trees.js';
import type { Vault } from './vault.js';
import { statsOf, type WorkTree } from './work-tree.js';

const MOST_FOLDERS = 10_000;

/** By path: the commit that the index has, and the one that the work began with. */
export type Submodules = Map<GitPath, { staged: string; recorded?: string }>;

/** The folders of the repository's other worktrees, with the commit that each is at. */
export async function linkedWorktrees(git: Git, vault: Vault): Promise<{ folder: string; head: string }[]> {
  if (!existsSync(join(vault.agentDir, 'worktrees'))) return [];
  const listed = await git.run('worktree', 'list', '--porcelain');
  const [, ...others] = listed.matchAll(/^worktree (.*)\nHEAD (\w+)$/gm);
  return others.flatMap(([, named = '', head = '']) => {
    const folder = vault.locate(named);
    return folder && existsSync(join(folder, '.git')) ? { folder, head } : [];
  });
}

export function pathWithin(checkout: string, folder: string): GitPath {
  return asGitPath(relative(realpathSync(checkout), folder));
}

/** Sorts the links of an index. A new repository that is in no `.gitmodules` is only a folder of files. */
export async function declaredSubmodules(
  git: Git,
  tree: WorkTree,
  links: ReadonlyMap<GitPath, string>,
  base: string | undefined,
): Promise<Submodules> {
  const submodules: Submodules = new Map();
  if (links.size === 0) return submodules;
  const { stdout } = await git.try('config', '-z', '--file=.gitmodules', '--get-regexp', '\\.path$');
  const declared = stdout.toString('latin1');
  const before = base ? await entriesAt(git, base, [...links.keys()]) : undefined;
  for (const [path, staged] of links) {
    const entry = before?.get(path);
    const recorded = entry?.mode === GITLINK ? entry.id : undefined;
    if (recorded || declared.includes(`\n${path}\0`) || !existsSync(onDisk(tree.folder, path))) {
      submodules.set(path, { staged, recorded });
    }
  }
  await tree.forgetLinks(
    git,
    [...links.keys()].filter((path) => !submodules.has(path)),
  );
  return submodules;
}

/** The submodules' repositories under `folder`, which is a `.git/modules`. They stay when a submodule is removed. */
export function moduleRepositories(folder: string, vault: Pick<Vault, 'locate'>): string[] {
  const found = new Set<string>();
  const waiting = [folder];
  for (let looks = 0; looks < MOST_FOLDERS && looks < waiting.length; looks++) {
    const real = vault.locate(waiting[looks] as string);
    if (real === undefined || found.has(real) || !statsOf(real)?.isDirectory()) continue;
    if (existsSync(join(real, 'HEAD'))) {
      found.add(real);
      waiting.push(join(real, 'modules'));
    } else
      for (const name of readdirSync(real).slice(0, Math.max(0, MOST_FOLDERS - waiting.length)))
        waiting.push(join(real, name));
  }
  return [...found];
}

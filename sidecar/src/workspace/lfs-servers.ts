// A repository's `.lfsconfig` can name any server, and can trick Git LFS into reading any file or running any program.
// Behind a gate, Git LFS never sees that file, and is told the few settings that count.
import { randomUUID } from 'node:crypto';
import { rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Git } from './git.js';
import { pullLfs } from './lfs.js';
import type { RepositoryGate } from './repository-gate.js';
import { statsOf } from './work-tree.js';

const FILE = '.lfsconfig';
/** By its name in the file, the name under which each is passed on. */
const HEEDED = new Map([
  ['remote.origin.lfsurl', 'lfs.url'],
  ...['lfs.url', 'lfs.pushurl', 'lfs.fetchinclude', 'lfs.fetchexclude'].map((key) => [key, key] as const),
]);

/** Git's flags for the settings of `commit`. Throws unless each server that they name may be used. */
export async function allowedLfsSettings(git: Git, gate: RepositoryGate, commit: string): Promise<string[]> {
  const { stdout } = await git.try('config', '-z', '--no-includes', `--blob=${commit}:${FILE}`, '--list');
  const settings = stdout.toString().split('\0');
  return [...HEEDED].flatMap(([name, key]) => {
    const value = settings.findLast((setting) => setting.startsWith(`${name}\n`))?.slice(name.length + 1);
    if (!value) return [];
    // Git LFS would take a second line for another setting.
    if (/\p{Cc}/u.test(value)) throw new AttemptFailure('invalid_task', `${name} in ${FILE} is not one line of text.`);
    if (key.endsWith('url')) gate.require(value.replace(/\/info\/lfs\/?$/, ''), 'The Git LFS server');
    return ['-c', `${key}=${value}`];
  });
}

/** As `pullLfs`, in a `folder` that no task has had yet. */
export async function pullAllowedLfs(
  git: Git,
  folder: string,
  repo: string,
  gate: RepositoryGate | undefined,
): Promise<void> {
  const file = join(folder, FILE);
  if (!gate) return pullLfs(git, repo);
  const settings = await allowedLfsSettings(git, gate, 'HEAD');
  const aside = `${file}.${randomUUID()}`;
  const isThere = statsOf(file) !== undefined;
  if (isThere) await rename(file, aside);
  // With no file, it would read the one in HEAD.
  await writeFile(file, '', { flag: 'wx' });
  await pullLfs(git, repo, settings);
  await rm(file);
  if (isThere) await rename(aside, file);
}

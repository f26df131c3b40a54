// A task can make git run its code or read any file, through the settings, attributes and links in its checkout. So
// once a sandboxed task has run, every git that looks at its files runs in a sandbox too.
import { copyFile, lstat, mkdir, readdir, realpath, rename, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Folders } from '../sandbox/attempt-sandbox.js';
import { OWN, PARTS } from '../sandbox/layout.js';
import { type GitAccess, lineEnded, UNATTENDED } from './git.js';

/** For git on the task's files. It sees `folders` too, and has no network and no credentials. */
export function confined(access: GitAccess, folders: Folders = {}, env: Record<string, string> = {}): GitAccess {
  if (!access.sandbox) return access;
  const { sandbox } = access;
  return {
    ...unconfined(access),
    processes: { start: (spec) => sandbox().lendingToGit(folders).start(spec) },
    get env() {
      return { ...sandbox().helperEnv, ...UNATTENDED, ...env };
    },
  };
}

/** For git on a folder that no task could write so far. */
export function unconfined({ sandbox: _sandbox, ...access }: GitAccess): GitAccess {
  return access;
}

async function copyLinkedFiles(folder: string): Promise<void> {
  for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) await copyLinkedFiles(path);
    else if (entry.isFile() && (await lstat(path)).nlink > 1) {
      await copyFile(path, `${path}.copy`);
      await rename(`${path}.copy`, path);
    }
  }
}

/**
 * A new clone's objects are hard links to the mirror's, which a task could overwrite. They move to `readOnly`, and the
 * clone borrows them: by their whole path inside, which holds for a copy of it too, and by one that also holds outside.
 */
export async function separateHistory(checkout: string, readOnly: string): Promise<void> {
  const objects = join(checkout, '.git', 'objects');
  await rename(objects, readOnly);
  for (const name of ['info', 'pack']) await mkdir(join(objects, name), { recursive: true });
  const borrowed = [join(OWN, PARTS.objects), relative(await realpath(objects), readOnly)];
  await writeFile(join(objects, 'info', 'alternates'), lineEnded(borrowed));
  // These are linked to the repository's own, if that is on this machine.
  for (const name of ['modules', 'lfs']) await copyLinkedFiles(join(checkout, '.git', name));
}

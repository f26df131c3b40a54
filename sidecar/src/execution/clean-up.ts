import { lstat, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';

/** What cannot be removed now is left for a later clean-up. */
export function removeTree(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true }).catch(() => {});
}

export async function isOlderThan(path: string, time: number): Promise<boolean> {
  const stats = await lstat(path).catch(() => undefined);
  return stats !== undefined && stats.mtimeMs < time;
}

export async function entriesOf(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch(() => []);
  return names.map((name) => join(folder, name));
}

/** Removes each entry of `folder` that was last changed before `time`. */
export async function removeOldEntries(folder: string, time: number): Promise<void> {
  for (const path of await entriesOf(folder)) {
    if (await isOlderThan(path, time)) await removeTree(path);
  }
}

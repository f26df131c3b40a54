import { randomUUID } from 'node:crypto';
import { chmod, lstat, readdir, rename, rm, unlink } from 'node:fs/promises';
import { join } from 'node:path';

/** With one more name, this is still short of the longest path that macOS takes. */
const LONG_PATH_BYTES = 700;

/**
 * Nothing can be removed from a read-only folder, such as Go makes, or by a path that is too long. So deep folders move
 * up into `top`. Links are not followed.
 */
async function makeRemovable(found: Buffer, top: string): Promise<void> {
  await chmod(found, 0o700);
  const isDeep = found.length > Math.max(LONG_PATH_BYTES, 2 * top.length);
  const folder = isDeep ? Buffer.from(join(top, randomUUID())) : found;
  if (isDeep) await rename(found, folder);
  for (const entry of await readdir(folder, { withFileTypes: true, encoding: 'buffer' })) {
    if (entry.isDirectory())
      await makeRemovable(Buffer.concat([folder, Buffer.from('/'), Buffer.from(entry.name)]), top).catch(() => {});
  }
}

/** Resolves to the error, if something stays. A later clean-up tries again. */
export async function removeTree(path: string): Promise<Error | undefined> {
  const remove = (): Promise<Error | undefined> =>
    rm(path, { recursive: true, force: true }).then(
      () => undefined,
      (error: Error) => error,
    );
  if (!(await remove())) return undefined;
  const stats = await lstat(path).catch(() => undefined);
  if (stats?.isDirectory()) await makeRemovable(Buffer.from(path), path).catch(() => {});
  return remove();
}

/** Unlike `rm`, this never enters a folder, which a task could swap for a link meanwhile. */
export async function removeFile(path: string): Promise<void> {
  await unlink(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
  });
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

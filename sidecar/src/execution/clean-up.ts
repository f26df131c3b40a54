import { chmod, lstat, readdir, rm, unlink } from 'node:fs/promises';
import { join } from 'node:path';

/** Nothing can be removed from a read-only folder, such as Go makes. Links are not followed. */
async function makeWritable(folder: Buffer): Promise<void> {
  await chmod(folder, 0o700);
  for (const entry of await readdir(folder, { withFileTypes: true, encoding: 'buffer' })) {
    if (entry.isDirectory())
      await makeWritable(Buffer.concat([folder, Buffer.from('/'), Buffer.from(entry.name)])).catch(() => {});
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
  if (stats?.isDirectory()) await makeWritable(Buffer.from(path)).catch(() => {});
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

import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { open, rename, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { DATABASE_FILE } from '../../shared/src/node/paths.js';
import { messageOf, UserError } from '../../shared/src/problem.js';
import { writeSnapshot } from './store/db/sqlite/backup.js';
import { refuseMovedStore } from './store/db/sqlite/moved-note.js';

/** Writes a consistent copy of the SQLite store in `dataDir`. `file` appears only once it is whole and on disk. */
export async function backupHub(dataDir: string, file: string): Promise<void> {
  const source = join(dataDir, DATABASE_FILE);
  // A nightly job would go on copying a store that no longer changes.
  refuseMovedStore(source, 'Back that up with pg_dump');
  if (!existsSync(source)) {
    throw new UserError(`${dataDir} holds no SQLite store; name the hub's data_dir, or use pg_dump for PostgreSQL`);
  }
  if (existsSync(file)) throw new UserError(`${file} already exists; choose another name, or remove it first`);
  const partial = `${resolve(file)}.${randomUUID()}.partial`;
  try {
    const handle = await open(partial, 'wx', 0o600);
    try {
      writeSnapshot(source, partial);
      await handle.sync();
    } finally {
      await handle.close();
    }
    await rename(partial, file);
  } catch (error) {
    await rm(partial, { force: true }).catch(() => {});
    throw new UserError(`cannot back up to ${file}: ${messageOf(error).replace(partial, file)}`);
  }
}

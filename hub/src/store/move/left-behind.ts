// A hub on PostgreSQL whose folder has an SQLite store. If that store's sidecars came to a database that does not know
// their attempts, they would be told to abort them.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Logger } from '../../../../shared/src/node/logger.js';
import { DATABASE_FILE } from '../../../../shared/src/node/paths.js';
import { messageOf, UserError } from '../../../../shared/src/problem.js';
import { decodeMeta } from '../commit/rows.js';
import type { Database } from '../db/sql.js';
import { readMovedNote } from '../db/sqlite/moved-note.js';

async function hasHadTasks(database: Database): Promise<boolean> {
  const [row] = await database.read.all<{ state: string }>('SELECT state FROM meta');
  return decodeMeta(row?.state ?? '{}').lastTaskSeq > 0;
}

async function countRunning(file: string): Promise<number> {
  // It loads SQLite's native library, which a hub on PostgreSQL otherwise does without.
  const { Source } = await import('./source.js');
  const source = new Source(file);
  try {
    return source.countRunningTasks();
  } finally {
    source.close();
  }
}

/** Refuses a database that has never had a task while the folder's store has running ones, and warns if it has none. */
export async function checkLeftBehind(database: Database, dataDir: string, logger: Logger): Promise<void> {
  const file = join(dataDir, DATABASE_FILE);
  if (!existsSync(file) || (await hasHadTasks(database))) return;
  const note = readMovedNote(file);
  const remedy = note ? `It was ${note}; check database_url` : 'To bring it along, run muster migrate first';
  const running = await countRunning(file).catch((error: unknown) => {
    logger.warn({ reason: messageOf(error) }, `could not look for running tasks in ${file}`);
    return 0;
  });
  if (running > 0) {
    throw new UserError(
      `the database has no tasks, but the store ${file} has running ones (${running}), which their sidecars would be ` +
        `told to abort. ${remedy}. To start afresh, give the hub another --data-dir`,
    );
  }
  if (!note) logger.warn(`the database has no tasks, and the hub does not use the store ${file}. ${remedy}`);
}

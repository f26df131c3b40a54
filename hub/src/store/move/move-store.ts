// Moves an SQLite store to PostgreSQL in two commits. The first marks the database, so that no hub starts on it. The
// second brings the tables, every row and the upgrade to this version's format, and takes the mark away. So there is
// never a part of a copy to find, and a move that was interrupted simply starts again.
import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type pg from 'pg';
import { tryLockFolder } from '../../../../shared/src/node/folder-lock.js';
import type { Logger } from '../../../../shared/src/node/logger.js';
import { DATABASE_FILE } from '../../../../shared/src/node/paths.js';
import { messageOf, UserError } from '../../../../shared/src/problem.js';
import { MIGRATIONS } from '../db/migrations.js';
import { abandon } from '../db/postgres/connection.js';
import { applyMigrations } from '../db/postgres/migrate.js';
import { checkPrivileges, withRemedy } from '../db/postgres/privileges.js';
import { readMovedNote, writeMovedNote } from '../db/sqlite/moved-note.js';
import { copyTable } from './copy-table.js';
import { readLayout } from './layout.js';
import { claimTarget, type FinishedMove, findFinishedMove, markFinished } from './occupancy.js';
import { explainSourceFault, noStore, quoted, Source } from './source.js';
import { connectTarget, describeTarget, lockTarget } from './target.js';

export type MoveProgress =
  | { step: 'waiting' | 'upgrading' }
  | { step: 'reading'; sizeBytes: number }
  | { step: 'copying' | 'checking'; table: string; rows: number; totalRows: number; bytes: number };

export interface MoveObserver {
  logger: Logger;
  onProgress(progress: MoveProgress): void;
}

export interface MoveOutcome {
  file: string;
  /** In words, and without the password. */
  target: string;
  at: Date;
  /** By table. Nothing if an earlier run had done it all. */
  rows?: Record<string, number>;
}

function inUse(file: string): UserError {
  return new UserError(`a hub, or another muster migrate, is using the folder of ${file}; stop it, and run this again`);
}

function movedFromElsewhere(target: string, { file, at }: FinishedMove): UserError {
  return new UserError(
    `${target} holds the store that was moved from ${file} at ${at.toISOString()}. This is another store, or a hub ` +
      'has run on it since, and the two cannot be merged; keep to that database, or name an empty one',
  );
}

/** Resolves to the number of rows of each table. */
async function copyTables(
  client: pg.Client,
  source: Source,
  counts: ReadonlyMap<string, number>,
  { logger, onProgress }: MoveObserver,
): Promise<Record<string, number>> {
  const tables = await readLayout(client, source);
  const copied = Object.fromEntries(tables.map(({ name }) => [name, counts.get(name) ?? 0]));
  for (const name of counts.keys()) {
    if (!Object.hasOwn(copied, name)) logger.warn(`the table ${name} is not Muster's, and stays behind`);
  }
  const done = { rows: 0, bytes: 0, totalRows: Object.values(copied).reduce((sum, rows) => sum + rows, 0) };
  const withNul = new Set<string>();
  for (const table of tables) {
    await copyTable(client, source, table, counts.get(table.name) ?? 0, {
      onBatch(rows, bytes) {
        done.rows += rows;
        done.bytes += bytes;
        onProgress({ step: 'copying', table: table.name, ...done });
      },
      onChecking: () => onProgress({ step: 'checking', table: table.name, ...done }),
      onNul: (column) => withNul.add(column),
    });
    // Without statistics, the upgrade and the hub's first queries would be planned as if the table were empty.
    await client.query(`ANALYZE ${quoted(table.name)}`);
  }
  for (const column of withNul) logger.warn(`PostgreSQL cannot store a NUL in text, so ${column} has U+FFFD for it`);
  return copied;
}

async function move(client: pg.Client, source: Source, observer: MoveObserver): Promise<MoveOutcome> {
  const { file, fingerprint, format } = source;
  const target = describeTarget(client);
  observer.onProgress({ step: 'reading', sizeBytes: source.sizeBytes });
  source.checkPages();
  const counts = source.countRows();
  await claimTarget(client);

  await client.query('BEGIN ISOLATION LEVEL READ COMMITTED');
  // The copy is made and checked in the source's own format, so the source needs no upgrade.
  await applyMigrations(client, MIGRATIONS.slice(0, format));
  const rows = await copyTables(client, source, counts, observer);
  if (format < MIGRATIONS.length) observer.onProgress({ step: 'upgrading' });
  await applyMigrations(client, MIGRATIONS);
  await checkPrivileges(client, MIGRATIONS);
  const at = new Date();
  await markFinished(client, { fingerprint, file, at });
  // Before the commit, so that there is no moment at which hubs could start on both stores.
  writeMovedNote(file, target, at);
  await client.query('COMMIT');
  return { file, target, at, rows };
}

async function moveOnce(url: string, source: Source, isAlone: boolean, observer: MoveObserver): Promise<MoveOutcome> {
  const { file } = source;
  const client = await connectTarget(url, observer.logger);
  const target = describeTarget(client);
  try {
    await lockTarget(client, () => observer.onProgress({ step: 'waiting' }));
    const earlier = await findFinishedMove(client);
    const note = readMovedNote(file);
    if (earlier?.fingerprint === source.fingerprint) {
      if (!note) writeMovedNote(file, target, earlier.at);
      return { file, target, at: earlier.at };
    }
    if (earlier) throw movedFromElsewhere(target, earlier);
    if (!isAlone) throw inUse(file);
    if (note) observer.logger.warn(`this store was ${note}; this copy has nothing that a hub did there`);
    return await move(client, source, observer);
  } catch (error) {
    const fault = await withRemedy(explainSourceFault(error, file), client).catch(() => error);
    if (fault instanceof UserError) throw fault;
    throw new UserError(`the move to ${target} stopped: ${messageOf(fault)}. The source is untouched; run this again`);
  } finally {
    abandon(client);
  }
}

/** Moves the store in `dataDir` to the database at `url`, unless it is there already. Throws a `UserError`. */
export async function moveStore(dataDir: string, url: string, observer: MoveObserver): Promise<MoveOutcome> {
  const file = join(dataDir, DATABASE_FILE);
  if (!existsSync(file) || !statSync(file).isFile()) throw noStore(file);
  const lock = await tryLockFolder(dataDir);
  const isAlone = lock !== undefined;
  let source: Source | undefined;
  try {
    // After a move, it is the hub on PostgreSQL that has the folder. A second run must still say that all is done.
    if (!isAlone && !readMovedNote(file)) throw inUse(file);
    source = new Source(file);
    return await moveOnce(url, source, isAlone, observer);
  } catch (error) {
    throw explainSourceFault(error, file);
  } finally {
    source?.close();
    await lock?.release();
  }
}

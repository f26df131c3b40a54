import { hash } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { pino } from 'pino';
import { openSqlite } from '../../hub/src/store/db/sqlite/database.js';
import Sqlite from '../../hub/src/store/db/sqlite/driver.js';
import { type MoveProgress, moveStore } from '../../hub/src/store/move/move-store.js';
import { systemClock } from '../../shared/src/clock.js';
import { FIXTURES } from '../formats/history.js';
import { sql, tempDir } from '../support/index.js';

export const storeIn = (dataDir: string) => join(dataDir, 'muster.db');

export function withSqlite<T>(dataDir: string, use: (connection: Sqlite.Database) => T): T {
  const connection = new Sqlite(storeIn(dataDir));
  try {
    return use(connection);
  } finally {
    connection.close();
  }
}

/** A data folder with the released fixture, after `statements` have run on it. */
export function releasedStore(statements?: string) {
  const dataDir = tempDir();
  writeFileSync(storeIn(dataDir), gunzipSync(readFileSync(join(FIXTURES, '1/sqlite.db.gz'))));
  if (statements) withSqlite(dataDir, (connection) => connection.exec(statements));
  return dataDir;
}

export async function upgrade(dataDir: string) {
  await openSqlite(storeIn(dataDir), systemClock).close();
  return dataDir;
}

/** The hash of each file that holds the store's content. `-shm` is an index that every reader of a WAL rebuilds. */
export function storeFiles(dataDir: string) {
  const names = readdirSync(dataDir).filter((name) => name.startsWith('muster.db') && !/(-shm|\.moved)$/.test(name));
  return Object.fromEntries(names.map((name) => [name, hash('sha256', readFileSync(join(dataDir, name)))]));
}

const sorted = (rows: object[]) => rows.map((row) => JSON.stringify(row)).sort();

/** Every row, by table, in a form that is the same for both databases. */
export function sqliteRows(dataDir: string): Record<string, string[]> {
  return withSqlite(dataDir, (connection) => {
    const query =
      "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'search_terms*'";
    const names = connection.prepare(query).pluck().all() as string[];
    return Object.fromEntries(names.map((name) => [name, sorted(connection.prepare(`SELECT * FROM ${name}`).all())]));
  });
}

export async function postgresTables(url: string): Promise<string[]> {
  const rows = await sql(url, 'SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1');
  return rows.map(({ tablename }) => tablename);
}

export async function postgresRows(url: string) {
  const bigints = await sql(
    url,
    "SELECT table_name, column_name FROM information_schema.columns WHERE udt_name = 'int8'",
  );
  const all: Record<string, string[]> = {};
  for (const table of await postgresTables(url)) {
    if (table === 'store_format' || table === 'finished_move') continue;
    const rows = await sql(url, `SELECT * FROM ${table}`);
    for (const { column_name } of bigints.filter(({ table_name }) => table_name === table)) {
      for (const row of rows) row[column_name] &&= Number(row[column_name]);
    }
    all[table] = sorted(rows);
  }
  return all;
}

/** Moves in this process. */
export async function move(dataDir: string, url: string, onProgress: (progress: MoveProgress) => void = () => {}) {
  const warnings: string[] = [];
  const logger = pino({ level: 'warn' }, { write: (line) => warnings.push(JSON.parse(line).msg) });
  return { ...(await moveStore(dataDir, url, { logger, onProgress })), warnings };
}

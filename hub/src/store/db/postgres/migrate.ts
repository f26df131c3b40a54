import type pg from 'pg';
import type { Logger } from '../../../../../shared/src/node/logger.js';
import { UserError } from '../../../../../shared/src/problem.js';
import { type Dialect, type Migration, pendingMigrations } from '../migrations.js';
import { TERM_INDEX } from './term-index.js';

/** Held by whoever writes: "muster" in ASCII. */
export const WRITER_LOCK = 0x6d7573746572;

export const DIALECT: Dialect = {
  integer: 'BIGINT',
  blob: 'BYTEA',
  serialKey: 'BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY',
  clustered: '',
  termIndex: TERM_INDEX,
};

/** This table stands in a database from the start of a move into it until the commit that brings all the rows. */
export const UNFINISHED_MOVE = 'unfinished_move';

export async function checkServer(client: pg.Client): Promise<void> {
  const encoding = (await client.query('SHOW server_encoding')).rows[0].server_encoding;
  if (encoding !== 'UTF8')
    throw new UserError(`the PostgreSQL database is in ${encoding}; create one with ENCODING 'UTF8'`);
  if ((await client.query('SHOW transaction_read_only')).rows[0].transaction_read_only === 'on') {
    throw new UserError(
      'the PostgreSQL database is read-only; point database_url at the primary, as a role that may write',
    );
  }
}

export async function beginAsWriter(client: pg.Client): Promise<void> {
  await client.query(`BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(${WRITER_LOCK})`);
}

async function hasTable(client: pg.Client, name: string): Promise<boolean> {
  const query = 'SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = $1';
  return (await client.query(query, [name])).rowCount === 1;
}

export async function formatOf(client: pg.Client): Promise<number> {
  return (await client.query('SELECT count(*) AS applied FROM store_format')).rows[0].applied;
}

/** Those that any of the migrations creates. */
export function tablesOf(migrations: readonly Migration[]): string[] {
  const statements = migrations.map((migration) => migration(DIALECT)).join('\n');
  return [...statements.matchAll(/CREATE TABLE (\w+)/g)].map(([, name]) => name as string);
}

/** Applies those that the database has not had, in the caller's transaction. */
export async function applyMigrations(
  client: pg.Client,
  migrations: readonly Migration[],
  logger?: Logger,
): Promise<void> {
  // IF NOT EXISTS would need the right to create tables even when there is nothing to create.
  if (!(await hasTable(client, 'store_format'))) {
    await client.query('CREATE TABLE store_format (version BIGINT PRIMARY KEY)');
  }
  const version = await formatOf(client);
  const pending = pendingMigrations(version, migrations, 'The PostgreSQL database');
  if (version > 0 && pending.length > 0) logger?.info({ from: version, to: migrations.length }, 'upgrading the store');
  for (const [index, migration] of pending.entries()) {
    await client.query(migration(DIALECT));
    await client.query('INSERT INTO store_format VALUES ($1)', [version + index + 1]);
  }
}

/** Hubs that start together take turns, and all but the first find nothing to do. */
export async function migrate(client: pg.Client, migrations: readonly Migration[], logger: Logger): Promise<void> {
  await checkServer(client);
  await beginAsWriter(client);
  // An empty store in its place would have the sidecars stop the tasks that they are running.
  if (await hasTable(client, UNFINISHED_MOVE)) {
    throw new UserError(
      'a move into this PostgreSQL database has not finished; wait for muster migrate, or run it again. ' +
        `To give up the move and start with an empty store, run: DROP TABLE ${UNFINISHED_MOVE}`,
    );
  }
  await applyMigrations(client, migrations, logger);
  await client.query('COMMIT');
}

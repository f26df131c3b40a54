import type pg from 'pg';
import { UserError } from '../../../../../shared/src/problem.js';
import { type Dialect, type Migration, pendingMigrations } from '../migrations.js';

/** Held by whoever writes: "muster" in ASCII. */
export const WRITER_LOCK = 0x6d7573746572;

export const DIALECT: Dialect = {
  integer: 'BIGINT',
  blob: 'BYTEA',
  serialKey: 'BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY',
  clustered: '',
};

/** Hubs that start together take turns, and all but the first find nothing to do. */
export async function migrate(client: pg.Client, migrations: readonly Migration[]): Promise<void> {
  const encoding = (await client.query('SHOW server_encoding')).rows[0].server_encoding;
  if (encoding !== 'UTF8')
    throw new UserError(`the PostgreSQL database is in ${encoding}; create one with ENCODING 'UTF8'`);
  if ((await client.query('SHOW transaction_read_only')).rows[0].transaction_read_only === 'on') {
    throw new UserError(
      'the PostgreSQL database is read-only; point database_url at the primary, as a role that may write',
    );
  }
  await client.query(`BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(${WRITER_LOCK})`);
  // IF NOT EXISTS would need the right to create tables even when there is nothing to create.
  const found = await client.query(
    "SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'store_format'",
  );
  if (found.rowCount === 0) await client.query('CREATE TABLE store_format (version BIGINT PRIMARY KEY)');
  const version: number = (await client.query('SELECT count(*) AS applied FROM store_format')).rows[0].applied;
  for (const [index, migration] of pendingMigrations(version, migrations, 'The PostgreSQL database').entries()) {
    await client.query(migration(DIALECT));
    await client.query('INSERT INTO store_format VALUES ($1)', [version + index + 1]);
  }
  await client.query('COMMIT');
}

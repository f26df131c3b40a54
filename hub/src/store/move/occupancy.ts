// What the target holds already: this very store, nothing that anyone would miss, or something else.
import type pg from 'pg';
import { UserError } from '../../../../shared/src/problem.js';
import { decodeMeta } from '../commit/rows.js';
import { MIGRATIONS, pendingMigrations } from '../db/migrations.js';
import { CHANNEL } from '../db/postgres/listener.js';
import { beginAsWriter, formatOf, tablesOf, UNFINISHED_MOVE } from '../db/postgres/migrate.js';
import { quoted } from './source.js';
import { describeTarget } from './target.js';

/** Its one row says which store the database came from. No hub reads it. */
const FINISHED_MOVE = 'finished_move';
const NAMES_SHOWN = 5;
const USE_ANOTHER = 'name an empty database, or drop this one and create it again if nothing in it is needed';

/** Those of an extension, such as PostGIS, are nobody's data. */
const TABLES_QUERY = `
  SELECT relname AS name, pg_get_userbyid(relowner) AS owner, pg_has_role(relowner, 'USAGE') AS "isOwn"
  FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
  WHERE nspname = current_schema() AND relkind IN ('r', 'p') AND NOT EXISTS (
    SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = pg_class.oid AND deptype = 'e'
  ) ORDER BY relname`;

const STATE_QUERY = `
  SELECT state, (extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now,
    (SELECT count(*) FROM tokens) AS tokens,
    EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND query = 'LISTEN ${CHANNEL}') AS "isHeard"
  FROM meta`;

interface FoundTable {
  name: string;
  owner: string;
  isOwn: boolean;
}

export interface FinishedMove {
  fingerprint: string;
  file: string;
  at: Date;
}

async function listTables(client: pg.Client): Promise<FoundTable[]> {
  return (await client.query(TABLES_QUERY)).rows;
}

export async function findFinishedMove(client: pg.Client): Promise<FinishedMove | undefined> {
  if (!(await listTables(client)).some(({ name }) => name === FINISHED_MOVE)) return undefined;
  return (await client.query(`SELECT fingerprint, file, at FROM ${FINISHED_MOVE}`)).rows[0];
}

/** In the transaction that brings the rows. */
export async function markFinished(client: pg.Client, { fingerprint, file, at }: FinishedMove): Promise<void> {
  await client.query(`DROP TABLE ${UNFINISHED_MOVE}`);
  await client.query(
    `CREATE TABLE ${FINISHED_MOVE} (fingerprint TEXT NOT NULL, file TEXT NOT NULL, at TIMESTAMPTZ NOT NULL)`,
  );
  await client.query(`INSERT INTO ${FINISHED_MOVE} VALUES ($1, $2, $3)`, [fingerprint, file, at]);
}

function refuseOthersTables(target: string, tables: readonly FoundTable[], isStore: boolean): void {
  const known = isStore ? ['store_format', ...tablesOf(MIGRATIONS)] : [];
  const foreign = tables.map(({ name }) => name).filter((name) => !known.includes(name));
  if (foreign.length > 0) {
    const names = foreign.slice(0, NAMES_SHOWN).join(', ') + (foreign.length > NAMES_SHOWN ? ', …' : '');
    throw new UserError(
      `${target} has tables that are not Muster's (${names}); give Muster an empty database, or a schema of its own`,
    );
  }
  const owner = tables.find(({ isOwn }) => !isOwn)?.owner;
  if (owner) throw new UserError(`Muster's tables in ${target} belong to the role ${owner}; run this as that role`);
}

/** A hub that was only started, to try the address, has left nothing of worth. */
async function refuseStoreInUse(client: pg.Client, target: string): Promise<void> {
  const [{ state, now, tokens, isHeard }] = (await client.query(STATE_QUERY)).rows;
  const { hubs, lastTaskSeq } = decodeMeta(state);
  if (lastTaskSeq > 0 || tokens > 0) {
    const held = lastTaskSeq > 0 ? 'tasks' : 'tokens';
    throw new UserError(`${target} has ${held} of its own, and two stores cannot be merged; ${USE_ANOTHER}`);
  }
  // A frozen hub loses its lease, but keeps its connections.
  if (hubs.length > 0 && isHeard) throw new UserError(`a hub is running on ${target}; stop it, and run this again`);
  const leaseLeftMs = Math.max(0, ...hubs.map(({ renewedAt, leaseMs }) => renewedAt + leaseMs - now));
  if (leaseLeftMs > 0) {
    throw new UserError(
      `a hub is running on ${target}, or was killed just now; stop it, and run this again in ${Math.ceil(leaseLeftMs / 1000)}s`,
    );
  }
}

/** Leaves the target with no table but the one that keeps hubs out, or refuses it untouched. */
export async function claimTarget(client: pg.Client): Promise<void> {
  const target = describeTarget(client);
  await beginAsWriter(client);
  const tables = (await listTables(client)).filter(({ name }) => name !== UNFINISHED_MOVE);
  const format = tables.find(({ name }) => name === 'store_format');
  if (format?.isOwn) pendingMigrations(await formatOf(client), MIGRATIONS, target);
  refuseOthersTables(target, tables, format !== undefined);
  if (format) {
    await refuseStoreInUse(client, target);
    await client.query(`DROP TABLE ${tables.map(({ name }) => quoted(name)).join(', ')}`);
  }
  await client.query(`CREATE TABLE IF NOT EXISTS ${UNFINISHED_MOVE} ()`);
  await client.query('COMMIT');
}

// A role need not own the database. What it lacks is named at the start, with the statement that grants it.
import pg from 'pg';
import { UserError } from '../../../../../shared/src/problem.js';
import type { Migration } from '../migrations.js';
import { tablesOf } from './migrate.js';

const NEEDED = ['SELECT', 'INSERT', 'UPDATE', 'DELETE'];
const [DENIED, NO_SCHEMA, NAME_TAKEN] = ['42501', '3F000', '42P07'];
/** As it is set. `current_schemas` leaves out those that the role may not use. */
const SEARCH_PATH = `string_to_array(translate(current_setting('search_path'), '" ', ''), ',')`;

function grantOnTables(role: string, schema: string): string {
  return `have their owner run: GRANT ${NEEDED.join(', ')} ON ALL TABLES IN SCHEMA ${schema} TO ${role}`;
}

async function remedyFor(client: pg.Client, code: string | undefined): Promise<string | undefined> {
  if (code === NAME_TAKEN) return 'give Muster an empty database, or a schema of its own';
  if (code !== DENIED && code !== NO_SCHEMA) return undefined;
  await client.query('ROLLBACK');
  const { rows } = await client.query(
    `SELECT quote_ident(current_user) AS role, quote_ident(current_schema()) AS schema,
       quote_ident((SELECT nspname FROM pg_namespace WHERE nspname = ANY(${SEARCH_PATH}) LIMIT 1)) AS barred, (
       SELECT has_table_privilege(oid, 'SELECT') FROM pg_class WHERE oid = to_regclass('store_format')
     ) AS may_read`,
  );
  const { role, schema, barred, may_read } = rows[0];
  if (may_read === false) return `${role} may not use Muster's tables; ${grantOnTables(role, schema)}`;
  if (may_read) return 'this version changes the tables, so start it once as the role that owns them';
  if (!schema && !barred) return 'no schema in the search_path exists; create the one that it names';
  const ownSchema = `CREATE SCHEMA ${role} AUTHORIZATION ${role}`;
  return `${role} may not create Muster's tables; have the database's owner run: GRANT USAGE, CREATE ON SCHEMA ${schema ?? barred} TO ${role} (or, for a schema of its own: ${ownSchema})`;
}

/** The fault of a migration, with what to do about it if that is known. */
export async function withRemedy(error: unknown, client: pg.Client): Promise<unknown> {
  if (!(error instanceof pg.DatabaseError)) return error;
  const remedy = await remedyFor(client, error.code);
  return remedy ? new UserError(`cannot use database_url: ${error.message}; ${remedy}`) : error;
}

/** Refuses a role that could start on another's tables, and would fail at the first write to one of them. */
export async function checkPrivileges(client: pg.Client, migrations: readonly Migration[]): Promise<void> {
  const { rows } = await client.query(
    `SELECT DISTINCT name, quote_ident(current_user) AS role, quote_ident(current_schema()) AS schema
     FROM unnest($1::text[]) AS name, unnest($2::text[]) AS privilege
     WHERE NOT has_table_privilege(to_regclass(name), privilege) ORDER BY name`,
    [tablesOf(migrations), NEEDED],
  );
  if (rows.length === 0) return;
  const { role, schema } = rows[0];
  const names = rows.map(({ name }) => name).join(', ');
  throw new UserError(
    `cannot use database_url: ${role} lacks rights on the tables ${names}; ${grantOnTables(role, schema)}`,
  );
}

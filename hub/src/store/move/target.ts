import pg from 'pg';
import type { Logger } from '../../../../shared/src/node/logger.js';
import { messageOf, UserError } from '../../../../shared/src/problem.js';
import { abandon } from '../db/postgres/connection.js';
import { checkServer } from '../db/postgres/migrate.js';
import { checkPooler } from '../db/postgres/pooler.js';
import { negotiateTls } from '../db/postgres/tls.js';

/** "moving" in ASCII. It is not the writers' lock, which would stall the hubs of other schemas for the whole move. */
const MOVE_LOCK = 0x6d6f76696e67;
const LOCK_NOT_AVAILABLE = '55P03';

/** A server that lacks one of these, or does not let it be set, goes without. */
const SESSION_SETTINGS = {
  // A role's own limits are meant for short work.
  statement_timeout: '0',
  transaction_timeout: '0',
  // The server rolls back a move whose process or link has died, before the next one tires of waiting for it.
  idle_in_transaction_session_timeout: '60s',
  client_connection_check_interval: '1s',
  tcp_keepalives_idle: '30',
  tcp_keepalives_interval: '10',
  tcp_keepalives_count: '3',
  lock_timeout: '90s',
  synchronous_commit: 'on',
  default_toast_compression: 'lz4',
  jit: 'off',
};

/** The driver would take the start of such a password for a port, and the rest for a name that errors quote. */
const PASSWORD_CUT_SHORT = /^\w+:\/\/[^/?#@:]*:[^/?#@]*([/#][^?]*|\?[^=]*)@/;
const UNREADABLE =
  "the database's address is not a valid URL; write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any / ? # or % in the password as %2F %3F %23 or %25";

/** The database without its user, password and parameters. */
export function describeTarget({ host, port, database }: pg.Client): string {
  return `the PostgreSQL database ${database} on ${host}:${port}`;
}

async function applySettings(client: pg.Client): Promise<void> {
  for (const setting of Object.entries(SESSION_SETTINGS)) {
    await client.query('SELECT set_config($1, $2, false)', setting).catch((error: unknown) => {
      if (!(error instanceof pg.DatabaseError)) throw error;
    });
  }
}

function explainConnectFault(error: unknown): UserError {
  if (error instanceof UserError) return error;
  const isUnreadable = error instanceof URIError || (error as NodeJS.ErrnoException).code === 'ERR_INVALID_URL';
  if (isUnreadable) return new UserError(UNREADABLE);
  // The first is the driver's way to say that the server wants a password, and that none was given.
  if (/client password must be|password authentication failed/.test(messageOf(error))) {
    return new UserError(
      'PostgreSQL wants another user or password; give the password in the address, or in PGPASSWORD',
    );
  }
  return new UserError(
    `cannot connect to PostgreSQL: ${messageOf(error)}; check the address, and that the server is up and has that database`,
  );
}

/** Connects as a hub would, and refuses what a hub would refuse. */
export async function connectTarget(given: string, logger: Logger): Promise<pg.Client> {
  if (PASSWORD_CUT_SHORT.test(given)) throw new UserError(UNREADABLE);
  const { client, url } = await negotiateTls(given, logger).catch((error: unknown) => {
    throw explainConnectFault(error);
  });
  try {
    await checkPooler(client, url);
    await checkServer(client);
    await applySettings(client);
    return client;
  } catch (error) {
    abandon(client);
    throw explainConnectFault(error);
  }
}

/** Keeps other moves out until the connection ends. */
export async function lockTarget(client: pg.Client, onWait: () => void): Promise<void> {
  if ((await client.query(`SELECT pg_try_advisory_lock(${MOVE_LOCK}) AS taken`)).rows[0].taken) return;
  onWait();
  await client.query(`SELECT pg_advisory_lock(${MOVE_LOCK})`).catch((error: unknown) => {
    if (!(error instanceof pg.DatabaseError) || error.code !== LOCK_NOT_AVAILABLE) throw error;
    throw new UserError(`another muster migrate is writing to ${describeTarget(client)}; wait for it, or stop it`);
  });
}

import pg from 'pg';
import { messageOf } from '../../../../../shared/src/problem.js';
import { StoreUnavailable } from '../sql.js';

export const CONNECT_TIMEOUT_MS = 5_000;
const QUERY_TIMEOUT_MS = 30_000;
/**
 * SQLSTATEs that blame the server or the link, not the statement. Among them are a privilege that was taken away
 * (42501), and a prepared statement that a pooler has lost or mixed up (26, 42P05).
 */
const OUTAGE_STATES = /^(08|25|26|28|3D|40|42501|42P05|53|55|57|58|XX)/;
const { INT8, NUMERIC } = pg.types.builtins;

/** Every integer that the store keeps fits a double. */
const types = new pg.TypeOverrides();
types.setTypeParser(INT8, Number);
types.setTypeParser(NUMERIC, Number);

export function connectionConfig(url: string): pg.ClientConfig {
  return {
    connectionString: url,
    application_name: 'muster',
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    query_timeout: QUERY_TIMEOUT_MS,
    keepAlive: true,
    types,
  };
}

/**
 * A connection for the steps of a start. Its queries have no time limit, since a migration may be long, so it is
 * TCP's probes that end a wait on a dead link.
 */
export async function connectForStart(url: string): Promise<pg.Client> {
  const client = new pg.Client({
    ...connectionConfig(url),
    query_timeout: undefined,
    keepAliveInitialDelayMillis: QUERY_TIMEOUT_MS,
  });
  // The query that is under way fails with the same error.
  client.on('error', () => undefined);
  try {
    await client.connect();
    return client;
  } catch (error) {
    abandon(client);
    throw error;
  }
}

/** Turns the faults of the server and the link into `StoreUnavailable`. */
export async function guarded<T>(call: Promise<T>): Promise<T> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof pg.DatabaseError && !OUTAGE_STATES.test(error.code ?? '')) throw error;
    throw new StoreUnavailable(`PostgreSQL: ${messageOf(error)}`, { cause: error });
  }
}

/** Closes without waiting for a server that may not answer. */
export function abandon(client: pg.Client): void {
  client.end().catch(() => undefined);
  client.connection.stream.destroy();
}

import type pg from 'pg';
import { messageOf, UserError } from '../../../../../shared/src/problem.js';
import { abandon, CONNECT_TIMEOUT_MS, connectForStart } from './connection.js';

/** Other clients of a pooler may by chance leave one round looking right. */
const ROUNDS = 4;
const REMEDY = 'connect to PostgreSQL directly, or through a pool in session mode with six connections for each hub';

/** A pool with no connection to spare keeps a query waiting. */
function ask(client: pg.Client, text: string): Promise<pg.QueryResult> {
  const query = { text, query_timeout: CONNECT_TIMEOUT_MS };
  return client.query(query);
}

async function backendOf(client: pg.Client): Promise<number> {
  return (await ask(client, 'SELECT pg_backend_pid() AS pid')).rows[0].pid;
}

/** A pool that lends its newest connection gives both clients one backend. One that takes turns gives each several. */
async function keepOwnBackends(clients: readonly pg.Client[]): Promise<boolean> {
  const owners = new Map<number, pg.Client>();
  // Some poolers keep a session only once it has changed a setting, as the hub's do. This one has no effect.
  for (const client of clients) await ask(client, 'SET muster.probe = 1');
  for (let round = 0; round < ROUNDS; round++) {
    for (const client of clients) {
      for (const backend of [await backendOf(client), await backendOf(client)]) {
        if ((owners.get(backend) ?? client) !== client) return false;
        owners.set(backend, client);
      }
    }
  }
  return owners.size === clients.length;
}

/** Refuses a pooler that does not give each client a session of its own. It would fail only later, and under load. */
export async function checkPooler(client: pg.Client, url: string): Promise<void> {
  let other: pg.Client | undefined;
  let isSound: boolean;
  try {
    // A pooler makes up the process id that it greets a client with.
    if ((await backendOf(client)) === (client as pg.Client & { processID: number }).processID) return;
    other = await connectForStart(url);
    isSound = await keepOwnBackends([client, other]);
  } catch (error) {
    throw new UserError(
      `cannot use database_url: ${messageOf(error)}; a pooler there may have no connection to spare; ${REMEDY}`,
    );
  } finally {
    if (other) abandon(other);
  }
  if (isSound) return;
  throw new UserError(
    `database_url leads to a pooler in transaction or statement mode, but a hub uses LISTEN, prepared statements and session settings; ${REMEDY}`,
  );
}

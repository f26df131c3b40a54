// Hubs take turns at one advisory lock, and each turn is a whole group commit. That gives the rules the same
// single-writer world as on SQLite: no lock ordering, no deadlock, and event ids that commit in order.
import { randomUUID } from 'node:crypto';
import pg from 'pg';
import type { Clock } from '../../../../shared/src/clock.js';
import type { Logger } from '../../../../shared/src/node/logger.js';
import { messageOf, UserError } from '../../../../shared/src/problem.js';
import { MIGRATIONS, type Migration } from '../migrations.js';
import { type Announcement, type Database, type SqlParam, StoreUnavailable, type Transaction } from '../sql.js';
import { Turns } from '../turns.js';
import { abandon, connectionConfig, guarded } from './connection.js';
import { CHANNEL, Listener } from './listener.js';
import { migrate, WRITER_LOCK } from './migrate.js';
import { toBulkQuery, toQuery } from './statements.js';

const READERS = 4;
const MAX_PREPARED = 500;

// A hub that freezes in its turn loses its connection, and so the lock. The writer's statements all have an index,
// and their plans are kept: one made while a table was empty must not scan it once it is full.
const WRITER_SETTINGS = `
  SET idle_in_transaction_session_timeout = '10s';
  SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
  SET jit = off; SET plan_cache_mode = force_generic_plan;
  SELECT set_config(name, 'lz4', false) FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals);
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;

const BEGIN = `
  BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(${WRITER_LOCK});
  SELECT state, (extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now FROM meta`;

class PostgresDatabase implements Database {
  readonly shared = true;
  readonly read: Database['read'];
  private readonly name = randomUUID();
  private readonly turns = new Turns();
  private readonly statementNames = new Map<string, string>();
  private readonly listeners: ((kind: Announcement) => void)[] = [];
  private readonly readers: pg.Pool;
  private readonly listener: Listener;
  private writer: pg.Client | undefined;
  private isClosed = false;

  constructor(
    private readonly url: string,
    clock: Clock,
    private readonly logger: Logger,
  ) {
    this.readers = new pg.Pool({ ...connectionConfig(url), max: READERS, allowExitOnIdle: true });
    this.readers.on('error', (error) => logger.debug({ error: error.message }, 'lost an idle database connection'));
    this.read = {
      all: async <Row>(text: string, ...params: SqlParam[]) =>
        (await guarded(this.readers.query(toQuery(text, params)))).rows as Row[],
    };
    this.listener = new Listener(url, this.name, clock, (kind) => {
      for (const listener of this.listeners) listener(kind);
    });
  }

  listen(): Promise<void> {
    return this.listener.open();
  }

  write<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    return this.turns.take(async () => {
      const client = this.writer ?? (await this.connectWriter());
      try {
        return await this.transact(client, work);
      } catch (error) {
        if (error instanceof StoreUnavailable) this.dropWriter(client);
        else await client.query('ROLLBACK').catch(() => this.dropWriter(client));
        throw error;
      }
    });
  }

  onAnnouncement(listener: (kind: Announcement) => void): void {
    this.listeners.push(listener);
  }

  async close(): Promise<void> {
    this.listener.close();
    await this.turns.take(() => {
      this.isClosed = true;
      if (this.writer) this.dropWriter(this.writer);
    });
    await this.readers.end();
  }

  /** The client is a pipeline: statements that nobody waits for share a packet and a round trip with the next. */
  private async transact<T>(client: pg.Client, work: (transaction: Transaction) => Promise<T>): Promise<T> {
    let saved: Promise<unknown> = Promise.resolve();
    const send = (config: pg.QueryConfig): Promise<pg.QueryResult> => {
      const { stream } = client.connection;
      stream.cork();
      process.nextTick(() => stream.uncork());
      // After a save that failed, a statement fails only because the transaction has.
      return Promise.all([saved, guarded(client.query(config))]).then(([, result]) => result);
    };
    const query = (config: pg.QueryConfig): Promise<pg.QueryResult> =>
      send({ ...config, name: this.nameOf(config.text) });
    const results = (await send({ text: BEGIN })) as unknown as pg.QueryResult[];
    const { state, now } = results.at(-1)?.rows[0] ?? {};
    let ending = 'COMMIT';
    const result = await work({
      now,
      meta: state,
      all: async <Row>(text: string, ...params: SqlParam[]) => (await query(toQuery(text, params))).rows as Row[],
      run: async (text, ...params) => (await query(toQuery(text, params))).rowCount ?? 0,
      save: async (changes) => {
        if (changes.length === 0) return;
        saved = query(toBulkQuery(changes));
        saved.catch(() => undefined);
      },
      announce: (kind) => {
        ending = `NOTIFY ${CHANNEL}, '${kind} ${this.name}'; COMMIT`;
      },
    });
    await send({ text: ending });
    return result;
  }

  private nameOf(text: string): string | undefined {
    const names = this.statementNames;
    if (!names.has(text) && names.size < MAX_PREPARED) names.set(text, `s${names.size}`);
    return names.get(text);
  }

  private async connectWriter(): Promise<pg.Client> {
    if (this.isClosed) throw new StoreUnavailable('the store is closed');
    const client = new pg.Client({ ...connectionConfig(this.url), pipeline: true });
    client.on('error', (error) => {
      this.logger.debug({ error: error.message }, 'lost the database connection');
      this.dropWriter(client);
    });
    try {
      await guarded(client.connect());
      await guarded(client.query(WRITER_SETTINGS));
    } catch (error) {
      abandon(client);
      throw error;
    }
    this.writer = client;
    return client;
  }

  private dropWriter(client: pg.Client): void {
    if (this.writer === client) this.writer = undefined;
    abandon(client);
  }
}

export async function openPostgres(
  url: string,
  clock: Clock,
  logger: Logger,
  migrations: readonly Migration[] = MIGRATIONS,
): Promise<Database> {
  let client: pg.Client | undefined;
  try {
    client = new pg.Client({ ...connectionConfig(url), query_timeout: undefined });
    // The query that is under way fails with the same error.
    client.on('error', () => undefined);
    await client.connect();
    await migrate(client, migrations);
  } catch (error) {
    throw error instanceof UserError ? error : new UserError(`cannot use database_url: ${messageOf(error)}`);
  } finally {
    if (client) abandon(client);
  }
  const database = new PostgresDatabase(url, clock, logger);
  await database.listen();
  return database;
}

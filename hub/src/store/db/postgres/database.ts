import { randomUUID } from 'node:crypto';
import pg from 'pg';
import type { Clock } from '../../../../../shared/src/clock.js';
import type { Logger } from '../../../../../shared/src/node/logger.js';
import { MIGRATIONS, type Migration } from '../migrations.js';
import type { Announcement, Database, Read, SqlParam, Transaction } from '../sql.js';
import type { TermQuery } from '../text-index.js';
import { connectionConfig, guarded } from './connection.js';
import { Listener } from './listener.js';
import { prepare } from './prepare.js';
import { toQuery } from './statements.js';
import { matchRead, SEARCHER_SETTINGS } from './term-index.js';
import { TransactionQueue } from './transaction-queue.js';

const READERS = 4;
const SEARCHERS = 2;
/** A large submission leaves the planner's statistics far behind, and it would then sort a backlog to find its start. */
const READER_SETTINGS = 'SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off';

/** It connects when it is first needed. */
function openPool(url: string, max: number, settings: string, logger: Logger): pg.Pool {
  const pool = new pg.Pool({
    ...connectionConfig(url),
    max,
    allowExitOnIdle: true,
    onConnect: async (client) => void (await client.query(settings)),
  });
  pool.on('error', (error) => logger.debug({ error: error.message }, 'lost an idle database connection'));
  return pool;
}

class PostgresDatabase implements Database {
  readonly shared = true;
  readonly read: Database['read'];
  private readonly name = randomUUID();
  private readonly listeners: ((kind: Announcement) => void)[] = [];
  private readonly readers: pg.Pool;
  private readonly searchers: pg.Pool;
  private readonly listener: Listener;
  private readonly writes: TransactionQueue;
  private readonly snapshots: TransactionQueue;

  constructor(url: string, clock: Clock, logger: Logger) {
    this.writes = new TransactionQueue(url, 'write', this.name, logger);
    this.snapshots = new TransactionQueue(url, 'snapshot', this.name, logger);
    this.readers = openPool(url, READERS, READER_SETTINGS, logger);
    this.searchers = openPool(url, SEARCHERS, SEARCHER_SETTINGS, logger);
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

  async matchTerms(query: TermQuery, limit: number): Promise<number[]> {
    const [text, ...params] = matchRead(query, limit);
    return (await guarded(this.searchers.query(toQuery(text, params)))).rows.map(({ seq }) => seq);
  }

  write<T>(work: (transaction: Transaction) => Promise<T>, likelyReads: readonly Read[] = []): Promise<T> {
    return this.writes.run(work, likelyReads);
  }

  snapshot<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    return this.snapshots.run(work, []);
  }

  onAnnouncement(listener: (kind: Announcement) => void): void {
    this.listeners.push(listener);
  }

  async close(): Promise<void> {
    this.listener.close();
    await Promise.all([this.writes.close(), this.snapshots.close()]);
    await Promise.all([this.readers.end(), this.searchers.end()]);
  }
}

export async function openPostgres(
  given: string,
  clock: Clock,
  logger: Logger,
  migrations: readonly Migration[] = MIGRATIONS,
): Promise<Database> {
  const url = await prepare(given, logger, migrations);
  const database = new PostgresDatabase(url, clock, logger);
  await database.listen();
  return database;
}

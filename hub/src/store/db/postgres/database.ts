import { randomUUID } from 'node:crypto';
import pg from 'pg';
import type { Clock } from '../../../../../shared/src/clock.js';
import type { Logger } from '../../../../../shared/src/node/logger.js';
import { MIGRATIONS, type Migration } from '../migrations.js';
import {
  type Announcement,
  type Database,
  type Read,
  type SqlParam,
  StoreUnavailable,
  type Transaction,
} from '../sql.js';
import { Turns } from '../turns.js';
import { connectionConfig, guarded } from './connection.js';
import { Listener } from './listener.js';
import { prepare } from './prepare.js';
import { toQuery } from './statements.js';
import { Writer } from './writer.js';

const READERS = 4;

class PostgresDatabase implements Database {
  readonly shared = true;
  readonly read: Database['read'];
  private readonly name = randomUUID();
  private readonly turns = new Turns();
  private readonly listeners: ((kind: Announcement) => void)[] = [];
  private readonly readers: pg.Pool;
  private readonly listener: Listener;
  private writer: Writer | undefined;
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

  write<T>(work: (transaction: Transaction) => Promise<T>, likelyReads: readonly Read[] = []): Promise<T> {
    return this.turns.take(async () => {
      const writer = this.writer ?? (await this.connectWriter());
      try {
        return await writer.transact(work, likelyReads);
      } catch (error) {
        if (error instanceof StoreUnavailable) this.dropWriter(writer);
        else await writer.rollBack().catch(() => this.dropWriter(writer));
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

  private async connectWriter(): Promise<Writer> {
    if (this.isClosed) throw new StoreUnavailable('the store is closed');
    const writer = new Writer(this.url, this.name, (error) => {
      this.logger.debug({ error: error.message }, 'lost the database connection');
      this.dropWriter(writer);
    });
    try {
      await writer.connect();
    } catch (error) {
      writer.abandon();
      throw error;
    }
    this.writer = writer;
    return writer;
  }

  private dropWriter(writer: Writer): void {
    if (this.writer === writer) this.writer = undefined;
    writer.abandon();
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

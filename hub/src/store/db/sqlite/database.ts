import type { Clock } from '../../../../../shared/src/clock.js';
import type { Logger } from '../../../../../shared/src/node/logger.js';
import { messageOf, UserError } from '../../../../../shared/src/problem.js';
import { MIGRATIONS, type Migration } from '../migrations.js';
import { type Database, type Sql, type SqlParam, StoreUnavailable, type Transaction } from '../sql.js';
import type { TermQuery } from '../text-index.js';
import { Turns } from '../turns.js';
import Sqlite from './driver.js';
import { FileWatch } from './file-watch.js';
import { migrate } from './migrate.js';
import { bindable, Statements } from './statements.js';
import { matchRead } from './term-index.js';

const UNAVAILABLE = /^SQLITE_(FULL|IOERR|BUSY|LOCKED|READONLY|CANTOPEN|NOMEM|CORRUPT|PROTOCOL)/;
/** The wait for a lock blocks the event loop. Only an outside program ever holds one. */
const BUSY_TIMEOUT_MS = 1_000;
const CHECKPOINT_PAGES = 4_000;
/** A commit that has split a page walks the whole cache, so a large one costs more than it saves. */
const CACHE_KIB = 2_000;
const WAL_KEPT_BYTES = 64 * 1024 * 1024;

function sortFault(error: unknown): unknown {
  const isOutage = error instanceof Sqlite.SqliteError && UNAVAILABLE.test(error.code);
  return isOutage ? new StoreUnavailable(`SQLite: ${error.message}`, { cause: error }) : error;
}

/** One connection. A transaction awaits only settled promises, so it ends within its turn of the event loop. */
class SqliteDatabase implements Database {
  readonly shared = false;
  readonly read: Database['read'];
  private readonly turns = new Turns();
  private readonly statements: Statements;
  private readonly sql: Sql;
  private readonly files: FileWatch | undefined;

  constructor(
    private readonly connection: Sqlite.Database,
    private readonly clock: Clock,
  ) {
    const statements = new Statements(connection);
    this.statements = statements;
    // A store in memory has no WAL, and no files.
    const hasWal = connection.pragma('journal_mode', { simple: true }) === 'wal';
    this.files = hasWal ? new FileWatch(connection) : undefined;
    this.sql = {
      all: async <Row>(text: string, ...params: SqlParam[]) => statements.all(text, params) as Row[],
      run: async (text, ...params) => statements.get(text).run(bindable(params)).changes,
      save: async (changes) => {
        for (const change of changes) statements.save(change);
      },
    };
    this.read = {
      all: <Row>(text: string, ...params: SqlParam[]) => this.inTurn(() => this.sql.all<Row>(text, ...params)),
    };
  }

  async matchTerms(query: TermQuery, limit: number): Promise<number[]> {
    return (await this.read.all<{ seq: number }>(...matchRead(query, limit))).map(({ seq }) => seq);
  }

  write<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    return this.inTurn(async () => {
      const { statements, connection } = this;
      statements.get('BEGIN IMMEDIATE').run();
      try {
        const { state } = statements.all('SELECT state FROM meta', [])[0] as { state: string };
        const result = await work({ ...this.sql, now: this.clock.now(), meta: state, announce: () => undefined });
        statements.get('COMMIT').run();
        return result;
      } finally {
        if (connection.inTransaction) statements.get('ROLLBACK').run();
        this.files?.afterWrite();
      }
    });
  }

  snapshot<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    return this.write(work);
  }

  onAnnouncement(): void {
    // There is no other hub to hear from.
  }

  close(): Promise<void> {
    return this.turns.take(() => {
      if (!this.connection.open) return;
      this.connection.close();
      this.files?.close();
    });
  }

  private inTurn<T>(job: () => Promise<T>): Promise<T> {
    return this.turns.take(async () => {
      if (!this.connection.open) throw new StoreUnavailable('the store is closed');
      try {
        this.files?.beforeUse();
        return await job();
      } catch (error) {
        throw sortFault(error);
      }
    });
  }
}

export function openSqlite(
  file: string,
  clock: Clock,
  logger?: Logger,
  migrations: readonly Migration[] = MIGRATIONS,
): Database {
  let connection: Sqlite.Database | undefined;
  try {
    connection = new Sqlite(file, { timeout: BUSY_TIMEOUT_MS });
    migrate(connection, migrations, logger);
    connection.pragma('journal_mode = WAL');
    connection.pragma('synchronous = FULL');
    // On macOS a plain fsync stops short of the disk.
    connection.pragma('fullfsync = ON');
    connection.pragma(`cache_size = -${CACHE_KIB}`);
    connection.pragma(`wal_autocheckpoint = ${CHECKPOINT_PAGES}`);
    connection.pragma(`journal_size_limit = ${WAL_KEPT_BYTES}`);
    return new SqliteDatabase(connection, clock);
  } catch (error) {
    connection?.close();
    throw error instanceof UserError ? error : new UserError(`cannot open the store ${file}: ${messageOf(error)}`);
  }
}

// SQLite goes on writing to a file that has been deleted or replaced, and reports success. Such a commit is gone at
// the next start, so the driver looks at its files around each use.
import { type Stats, statSync } from 'node:fs';
import type Sqlite from 'better-sqlite3';
import { messageOf } from '../../../../../shared/src/problem.js';
import { StoreUnavailable } from '../sql.js';

interface Files {
  main: Stats | undefined;
  wal: Stats | undefined;
}

const REMEDY = 'restart the hub, after restoring a backup if the store is gone';

function look(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    throw new StoreUnavailable(`cannot see the store's file: ${messageOf(error)}`, { cause: error });
  }
}

function isSameFile(one: Stats | undefined, other: Stats | undefined): boolean {
  return one?.ino === other?.ino && one?.dev === other?.dev;
}

function isUnchanged(one: Stats | undefined, other: Stats | undefined): boolean {
  return one?.mtimeMs === other?.mtimeMs && one?.size === other?.size;
}

/** Knows whether the store's paths still lead to the files that a connection has open. */
export class FileWatch {
  private readonly walPath: string;
  /** As this connection left them. */
  private known: Files;
  private dataVersion: unknown;

  constructor(private readonly connection: Sqlite.Database) {
    // This read also makes the WAL of a new store.
    this.dataVersion = connection.pragma('data_version', { simple: true });
    // The WAL lies beside the real file, where the store's path is a link.
    const [{ file }] = connection.pragma('database_list') as [{ file: string }];
    this.walPath = `${file}-wal`;
    this.known = { main: look(connection.name), wal: look(this.walPath) };
  }

  /** Throws `StoreUnavailable` if a file has been deleted, replaced or written over since the last use. */
  beforeUse(): void {
    const files = this.ownFiles();
    const isMainUnchanged = isUnchanged(files.main, this.known.main);
    if (isMainUnchanged && isUnchanged(files.wal, this.known.wal)) return;
    const hasWalShrunk = (files.wal?.size ?? 0) < (this.known.wal?.size ?? 0);
    if (!this.wasUsedByAnother() && (!isMainUnchanged || hasWalShrunk)) {
      throw new StoreUnavailable(`${hasWalShrunk ? this.walPath : this.connection.name} was written over; ${REMEDY}`);
    }
    this.known = files;
  }

  /** Throws `StoreUnavailable` if a file went while the transaction was under way. */
  afterWrite(): void {
    this.known = this.ownFiles();
  }

  private ownFiles(): Files {
    const files = { main: look(this.connection.name), wal: look(this.walPath) };
    const hasMain = isSameFile(files.main, this.known.main);
    if (hasMain && isSameFile(files.wal, this.known.wal)) return files;
    // A checkpoint would spoil whatever has been copied into the file.
    if (!hasMain || isUnchanged(files.main, this.known.main)) this.emptyWal();
    throw new StoreUnavailable(`${hasMain ? this.walPath : this.connection.name} was deleted or replaced; ${REMEDY}`);
  }

  /**
   * Both files are still open. If the WAL is the lost one, this saves the commits that only it held. If the other is,
   * this leaves no WAL behind to corrupt the file that takes its place.
   */
  private emptyWal(): void {
    if (this.walState().log > 0) this.connection.pragma('wal_checkpoint(TRUNCATE)');
  }

  /** A program that goes through SQLite, such as a replicator, changes the files too. It leaves one of these traces. */
  private wasUsedByAnother(): boolean {
    const before = this.dataVersion;
    this.dataVersion = this.connection.pragma('data_version', { simple: true });
    const { log, checkpointed } = this.walState();
    return this.dataVersion !== before || log === 0 || checkpointed > 0;
  }

  private walState(): { log: number; checkpointed: number } {
    return (this.connection.pragma('wal_checkpoint(NOOP)') as [{ log: number; checkpointed: number }])[0];
  }
}

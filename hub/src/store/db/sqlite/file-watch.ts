// SQLite goes on writing to a file that has been deleted or replaced, and reports success. Such a commit is gone at
// the next start, so the driver looks at its files around each use.
//
// The WAL's times are neither read nor changed on that path. On Linux either can make the next fsync write its inode
// too, which slows the commit. So its folder tells whether it may have gone, and its header whether it is intact.
import { closeSync, constants, openSync, readSync, type Stats, statSync } from 'node:fs';
import { dirname } from 'node:path';
import type Sqlite from 'better-sqlite3';
import { messageOf } from '../../../../../shared/src/problem.js';
import { StoreUnavailable } from '../sql.js';

/** It holds two random numbers, which change only when SQLite starts the WAL afresh. */
const WAL_HEADER_BYTES = 32;
const WAL_MAGIC = '\x37\x7f\x06';
/** Some file systems keep coarse times, so a folder that changed this lately may change again and show no sign. */
const COARSEST_TIME_MS = 2_000;
const REMEDY = 'restart the hub, after restoring a backup if the store is gone';

function guarded<T>(call: () => T): T {
  try {
    return call();
  } catch (error) {
    throw new StoreUnavailable(`cannot see the store's files: ${messageOf(error)}`, { cause: error });
  }
}

function look(path: string): Stats | undefined {
  return guarded(() => statSync(path, { throwIfNoEntry: false }));
}

/** Only on Linux, and only for a file's owner, can a read leave the time of access alone. */
function openQuietly(path: string): number {
  try {
    return openSync(path, constants.O_RDONLY | (constants.O_NOATIME ?? 0));
  } catch {
    return openSync(path, constants.O_RDONLY);
  }
}

function isSameFile(one: Stats | undefined, other: Stats | undefined): boolean {
  return one?.ino === other?.ino && one?.dev === other?.dev;
}

function isUnchanged(one: Stats | undefined, other: Stats | undefined): boolean {
  return one?.mtimeMs === other?.mtimeMs && one?.size === other?.size;
}

/** Knows whether the store's paths still lead to the files that a connection in WAL mode has open. */
export class FileWatch {
  private readonly walPath: string;
  private readonly wal: Stats | undefined;
  /** SQLite holds no lock on the WAL, so closing this frees none. The same is not true of the main file. */
  private readonly walDescriptor: number;
  /** These two are as this connection left them. */
  private main: Stats | undefined;
  private walHeader: string;
  /** The folder's time of change when the WAL was last seen in it. */
  private walSeenAt: number | undefined;
  private dataVersion: unknown;

  constructor(private readonly connection: Sqlite.Database) {
    // This read also makes the WAL of a new store.
    this.dataVersion = connection.pragma('data_version', { simple: true });
    // The WAL lies beside the real file, where the store's path is a link.
    const [{ file }] = connection.pragma('database_list') as [{ file: string }];
    this.walPath = `${file}-wal`;
    this.main = look(connection.name);
    this.wal = look(this.walPath);
    this.walDescriptor = openQuietly(this.walPath);
    this.walHeader = this.readWalHeader();
  }

  /** Throws `StoreUnavailable` if a file has been deleted, replaced or written over since the last use. */
  beforeUse(): void {
    const main = this.checkPaths();
    const walHeader = this.readWalHeader();
    if (walHeader !== this.walHeader) this.expectSqliteWrote(this.walPath);
    else if (!isUnchanged(main, this.main)) this.expectSqliteWrote(this.connection.name);
    this.main = main;
    this.walHeader = walHeader;
  }

  /** The same for the time of a transaction, whose commit may itself have started the WAL afresh or checkpointed it. */
  afterWrite(): void {
    const main = this.checkPaths();
    const walHeader = this.readWalHeader();
    if (walHeader !== this.walHeader && !walHeader.startsWith(WAL_MAGIC)) this.expectSqliteWrote(this.walPath);
    else if (!isUnchanged(main, this.main) && !this.isCheckpointDue()) this.expectSqliteWrote(this.connection.name);
    this.main = main;
    this.walHeader = walHeader;
  }

  close(): void {
    closeSync(this.walDescriptor);
  }

  /** Returns the main file as it is now. */
  private checkPaths(): Stats | undefined {
    const main = look(this.connection.name);
    const hasMain = isSameFile(main, this.main);
    if (hasMain && this.hasWal()) return main;
    // A checkpoint would spoil whatever has been copied into the file.
    if (!hasMain || isUnchanged(main, this.main)) this.emptyWal();
    throw new StoreUnavailable(`${hasMain ? this.walPath : this.connection.name} was deleted or replaced; ${REMEDY}`);
  }

  private hasWal(): boolean {
    const changedAt = look(dirname(this.walPath))?.ctimeMs;
    if (changedAt === undefined) return false;
    if (changedAt === this.walSeenAt) return true;
    const isSettled = Date.now() - changedAt > COARSEST_TIME_MS;
    const isThere = isSameFile(look(this.walPath), this.wal);
    this.walSeenAt = isThere && isSettled ? changedAt : undefined;
    return isThere;
  }

  private readWalHeader(): string {
    const header = Buffer.allocUnsafe(WAL_HEADER_BYTES);
    const length = guarded(() => readSync(this.walDescriptor, header, 0, WAL_HEADER_BYTES, 0));
    return header.toString('latin1', 0, length);
  }

  /**
   * Both files are still open. If the WAL is the lost one, this saves the commits that only it held. If the other is,
   * this leaves no WAL behind to corrupt the file that takes its place.
   */
  private emptyWal(): void {
    if (this.walState().log > 0) this.connection.pragma('wal_checkpoint(TRUNCATE)');
  }

  /** Then each commit tries one. If that fails, on a full disk for one, it changes the main file and leaves no trace. */
  private isCheckpointDue(): boolean {
    return this.walState().log >= Number(this.connection.pragma('wal_autocheckpoint', { simple: true }));
  }

  /** A program that goes through SQLite, such as a replicator, changes the files too. It leaves one of these traces. */
  private expectSqliteWrote(path: string): void {
    const before = this.dataVersion;
    this.dataVersion = this.connection.pragma('data_version', { simple: true });
    const { log, checkpointed } = this.walState();
    if (this.dataVersion !== before || log === 0 || checkpointed > 0) return;
    throw new StoreUnavailable(`${path} was written over; ${REMEDY}`);
  }

  private walState(): { log: number; checkpointed: number } {
    return (this.connection.pragma('wal_checkpoint(NOOP)') as [{ log: number; checkpointed: number }])[0];
  }
}

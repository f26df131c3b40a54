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
const MAIN_HEADER_BYTES = 100;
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

function readHeader(descriptor: number, bytes: number): string {
  const header = Buffer.allocUnsafe(bytes);
  const length = guarded(() => readSync(descriptor, header, 0, bytes, 0));
  return header.toString('latin1', 0, length);
}

/** Knows whether the store's paths still lead to the files that a connection in WAL mode has open. */
export class FileWatch {
  private readonly walPath: string;
  private readonly wal: Stats | undefined;
  private readonly mainDescriptor: number;
  private readonly walDescriptor: number;
  /** These three are as this connection left them. */
  private main: Stats | undefined;
  private mainHeader: string;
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
    this.mainDescriptor = openQuietly(connection.name);
    this.mainHeader = readHeader(this.mainDescriptor, MAIN_HEADER_BYTES);
    this.walDescriptor = openQuietly(this.walPath);
    this.walHeader = readHeader(this.walDescriptor, WAL_HEADER_BYTES);
  }

  /** Throws `StoreUnavailable` if a file has been deleted, replaced or written over since the last use. */
  beforeUse(): void {
    const main = this.checkPaths();
    const walHeader = readHeader(this.walDescriptor, WAL_HEADER_BYTES);
    if (walHeader !== this.walHeader) this.expectSqliteWrote(this.walPath);
    else if (!this.isUnchanged(main)) this.expectSqliteWrote(this.connection.name);
    this.remember(main, walHeader);
  }

  /** The same for the time of a transaction, whose commit may itself have started the WAL afresh or checkpointed it. */
  afterWrite(): void {
    const main = this.checkPaths();
    const walHeader = readHeader(this.walDescriptor, WAL_HEADER_BYTES);
    if (walHeader !== this.walHeader && !walHeader.startsWith(WAL_MAGIC)) this.expectSqliteWrote(this.walPath);
    else if (!this.isUnchanged(main) && !this.isCheckpointDue()) this.expectSqliteWrote(this.connection.name);
    this.remember(main, walHeader);
  }

  /** Only after the connection: closing any descriptor of a file frees all the locks that this process has on it. */
  close(): void {
    closeSync(this.mainDescriptor);
    closeSync(this.walDescriptor);
  }

  /** A new time alone means nothing: `touch` and some backup programs set one. */
  private isUnchanged(main: Stats | undefined): boolean {
    if (main?.size !== this.main?.size) return false;
    return (
      main?.mtimeMs === this.main?.mtimeMs || readHeader(this.mainDescriptor, MAIN_HEADER_BYTES) === this.mainHeader
    );
  }

  private remember(main: Stats | undefined, walHeader: string): void {
    if (main?.mtimeMs !== this.main?.mtimeMs) this.mainHeader = readHeader(this.mainDescriptor, MAIN_HEADER_BYTES);
    this.main = main;
    this.walHeader = walHeader;
  }

  /** Returns the main file as it is now. */
  private checkPaths(): Stats | undefined {
    const main = look(this.connection.name);
    const hasMain = isSameFile(main, this.main);
    if (hasMain && this.hasWal()) return main;
    // A checkpoint would spoil whatever has been copied into the file.
    if (!hasMain || this.isUnchanged(main)) this.emptyWal();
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

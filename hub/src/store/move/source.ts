import { hash } from 'node:crypto';
import { existsSync, realpathSync, rmSync, statSync } from 'node:fs';
import { messageOf, UserError } from '../../../../shared/src/problem.js';
import { MIGRATIONS, pendingMigrations } from '../db/migrations.js';
import type { SqlValue } from '../db/sql.js';
import Sqlite from '../db/sqlite/driver.js';
import { TERM_TABLE } from '../db/sqlite/term-index.js';

export const quoted = (name: string): string => `"${name.replaceAll('"', '""')}"`;

export function noStore(file: string): UserError {
  return new UserError(`there is no SQLite store at ${file}; name the hub's folder with --data-dir or --config`);
}

export function damaged(file: string, fault: string): UserError {
  return new UserError(`the store ${file} is damaged (${fault}); restore a backup, and move that`);
}

/** Gives a fault of SQLite its remedy, and passes any other through. */
export function explainSourceFault(error: unknown, file: string): unknown {
  if (!(error instanceof Sqlite.SqliteError)) return error;
  if (/^SQLITE_(CORRUPT|NOTADB|ERROR)/.test(error.code)) return damaged(file, error.message);
  return new UserError(`cannot read the store ${file}: ${messageOf(error)}; run this as the user that runs the hub`);
}

/** An SQLite store as of one instant. A read-only connection reads a WAL that a killed hub left, and leaves it too. */
export class Source {
  readonly format: number;
  /** Differs between stores, and after any hub has run on this one, since a hub's start changes `meta`. */
  readonly fingerprint: string;
  private readonly connection: Sqlite.Database;
  private readonly realFile: string;
  private readonly hadWal: boolean;

  constructor(readonly file: string) {
    this.realFile = realpathSync(file);
    this.hadWal = existsSync(`${this.realFile}-wal`);
    this.connection = new Sqlite(file, { readonly: true, fileMustExist: true });
    try {
      this.connection.exec('BEGIN');
      this.format = this.value('PRAGMA user_version');
      if (this.format <= 0) throw noStore(file);
      pendingMigrations(this.format, MIGRATIONS, file);
      this.fingerprint = hash('sha256', `${this.format} ${this.value('SELECT state FROM meta')}`);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  get sizeBytes(): number {
    return this.value<number>('PRAGMA page_count') * this.value<number>('PRAGMA page_size');
  }

  /** Reads every page. A scan alone could pass over the rows of a broken one and report nothing. */
  checkPages(): void {
    const verdict = this.value<string>('PRAGMA quick_check(1)');
    if (verdict !== 'ok') throw damaged(this.file, verdict.split('\n').at(-1) as string);
  }

  /** Each table's number of rows, by its name. The full-text index is left out, since PostgreSQL builds its own. */
  countRows(): Map<string, number> {
    const names = this.list(
      "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name NOT GLOB ?",
      `${TERM_TABLE}*`,
    );
    return new Map(names.map((name) => [name, this.value(`SELECT count(*) FROM ${quoted(name)}`)]));
  }

  countRunningTasks(): number {
    return this.value("SELECT count(*) FROM tasks WHERE status IN ('assigned', 'running')");
  }

  columnsOf(table: string): string[] {
    return this.list('SELECT name FROM pragma_table_info(?)', table);
  }

  /** The highest number that the table's key has ever had, even if that row is gone. */
  lastSerial(table: string): number {
    return this.value('SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = ?', table);
  }

  rows(table: string, columns: readonly string[]): Iterable<SqlValue[]> {
    const query = this.connection.prepare(`SELECT ${columns.map(quoted).join(', ')} FROM ${quoted(table)}`);
    return query.raw().iterate() as Iterable<SqlValue[]>;
  }

  close(): void {
    this.connection.close();
    // SQLite makes these two even to read, and only a connection that may write removes them.
    const wal = `${this.realFile}-wal`;
    if (this.hadWal || statSync(wal, { throwIfNoEntry: false })?.size !== 0) return;
    for (const path of [wal, `${this.realFile}-shm`]) rmSync(path, { force: true });
  }

  private value<T>(query: string, ...params: string[]): T {
    return this.connection.prepare(query).pluck().get(params) as T;
  }

  private list(query: string, ...params: string[]): string[] {
    return this.connection.prepare(query).pluck().all(params) as string[];
  }
}

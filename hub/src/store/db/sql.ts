import type { TermQuery } from './text-index.js';

export type SqlValue = string | number | Buffer | null;
export type SqlParam = SqlValue | readonly string[] | readonly number[];

export type Read = readonly [text: string, ...params: SqlParam[]];

export type ColumnType = 'integer' | 'real' | 'text' | 'blob';

export interface Table {
  name: string;
  key: readonly string[];
  /** In the order of a row's values. */
  columns: Readonly<Record<string, ColumnType>>;
  /** An upsert adds its values to those of the row that is there. */
  accumulates?: true;
}

export interface RowChange {
  action: 'insert' | 'upsert' | 'update';
  table: Table;
  rows: readonly (readonly SqlValue[])[];
}

/**
 * Statements in the SQL that both databases share, with `?` for each parameter and `= ANY(?)` for a list.
 * PostgreSQL's text holds no NUL and neither holds a lone surrogate, so users' text is stored as JSON or as bytes.
 */
export interface Sql {
  all<Row>(text: string, ...params: SqlParam[]): Promise<Row[]>;
  /** Resolves to the number of rows changed. */
  run(text: string, ...params: SqlParam[]): Promise<number>;
  /** Writes many rows at once. No row may appear twice. A fault may show only at the next statement, or the commit. */
  save(changes: readonly RowChange[]): Promise<void>;
}

/** `work` may give another hub something to assign or to deliver; `news` is only for its readers. */
export type Announcement = 'work' | 'news';

export interface Transaction extends Sql {
  /** The database's time when the transaction began. */
  now: number;
  /** The text of the `meta` row. */
  meta: string;
  /** Tells the other hubs, on commit, that something changed. */
  announce(kind: Announcement): void;
}

/** The store is unreachable, full or read-only. The same call may work later. */
export class StoreUnavailable extends Error {
  override name = 'StoreUnavailable';
}

/** A driver. It stays inside `store/`: nothing else ever holds a transaction. */
export interface Database {
  /** Whether other hubs may be using it too. */
  readonly shared: boolean;
  /** Statements that stand alone, and see only what is committed. */
  readonly read: Pick<Sql, 'all'>;
  /** The seqs of the newest `limit` tasks whose entries in the full-text index match, newest first. */
  matchTerms(query: TermQuery, limit: number): Promise<number[]>;
  /**
   * Runs `work` atomically and durably, one writer at a time across all hubs. `work` awaits nothing but its
   * transaction: the whole store waits for it. `likelyReads` are a guess at what it will read before it first writes,
   * which a driver may fetch in one round trip.
   */
  write<T>(work: (transaction: Transaction) => Promise<T>, likelyReads?: readonly Read[]): Promise<T>;
  /** Runs `work`, which only reads, on the store as of one instant. Where there are other hubs, none waits for it. */
  snapshot<T>(work: (transaction: Transaction) => Promise<T>): Promise<T>;
  /** Calls `listener` when another hub announces a change. A hint only: it may be lost. */
  onAnnouncement(listener: (kind: Announcement) => void): void;
  close(): Promise<void>;
}

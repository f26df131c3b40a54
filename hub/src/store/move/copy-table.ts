import type pg from 'pg';
import { UserError } from '../../../../shared/src/problem.js';
import { binaryArray, ELEMENT_TYPES } from '../db/postgres/binary-array.js';
import type { ColumnType, SqlValue } from '../db/sql.js';
import { TableDigest } from './digest.js';
import type { TableLayout } from './layout.js';
import { damaged, quoted, type Source } from './source.js';

/** A batch ends with the row that reaches either. One batch is read while one is on its way, and no more are held. */
const BATCH_BYTES = 1024 * 1024;
const BATCH_ROWS = 2_000;
const BATCH_TIMEOUT_MS = 300_000;

/** SQLite lets any column hold any value. */
const FITS: Record<ColumnType, (value: SqlValue) => boolean> = {
  integer: (value) => Number.isInteger(value) && Math.abs(value as number) < 2 ** 63,
  real: (value) => typeof value === 'number',
  text: (value) => typeof value === 'string',
  blob: (value) => Buffer.isBuffer(value),
};

export interface CopyWatcher {
  onBatch(rows: number, bytes: number): void;
  onChecking(): void;
  /** A text in `column` held a NUL, which PostgreSQL cannot store. It has U+FFFD there, as a hub would have written. */
  onNul(column: string): void;
}

interface Batch {
  rows: SqlValue[][];
  bytes: number;
}

function* batchesOf(source: Source, { name, columns }: TableLayout, watcher: CopyWatcher): Generator<Batch> {
  const names = columns.map((column) => column.name);
  let batch: Batch = { rows: [], bytes: 0 };
  for (const row of source.rows(name, names)) {
    columns.forEach((column, index) => {
      const value = row[index] ?? null;
      if (value === null) return;
      if (!FITS[column.type](value)) {
        throw damaged(source.file, `${name}.${column.name} holds a value that is no ${column.type}`);
      }
      if (typeof value === 'string' && value.includes('\0')) {
        row[index] = value.replaceAll('\0', '\uFFFD');
        watcher.onNul(`${name}.${column.name}`);
      }
      batch.bytes += ELEMENT_TYPES[column.type].size(value as never);
    });
    batch.rows.push(row);
    if (batch.bytes < BATCH_BYTES && batch.rows.length < BATCH_ROWS) continue;
    yield batch;
    batch = { rows: [], bytes: 0 };
  }
  if (batch.rows.length > 0) yield batch;
}

function insertOf({ name, columns }: TableLayout, { rows }: Batch): pg.QueryConfig & { query_timeout: number } {
  const names = columns.map((column) => quoted(column.name));
  const arrays = columns.map(({ type }, index) => `unnest($${index + 1}::${ELEMENT_TYPES[type].name}[])`);
  const cellsAt = (index: number): SqlValue[] => rows.map((row) => row[index] ?? null);
  return {
    text: `INSERT INTO ${quoted(name)} (${names.join(', ')}) OVERRIDING SYSTEM VALUE SELECT ${arrays.join(', ')}`,
    values: columns.map(({ type }, index) => binaryArray(type, cellsAt(index))),
    query_timeout: BATCH_TIMEOUT_MS,
  };
}

/** Clients hold these numbers as cursors, so that of a deleted row must not come again. */
async function carryOnSerials(client: pg.Client, source: Source, { name, columns }: TableLayout): Promise<void> {
  for (const column of columns.filter(({ isSerial }) => isSerial)) {
    await client.query(
      `SELECT setval(pg_get_serial_sequence($1, $2), greatest(max(${quoted(column.name)}), $3::bigint) + 1, false)
       FROM ${quoted(name)}`,
      [quoted(name), column.name, source.lastSerial(name)],
    );
  }
}

/** Makes the table hold the source's `rowCount` rows and no others, and checks that it does. */
export async function copyTable(
  client: pg.Client,
  source: Source,
  table: TableLayout,
  rowCount: number,
  watcher: CopyWatcher,
): Promise<void> {
  // A migration may have put in a first row.
  await client.query(`DELETE FROM ${quoted(table.name)}`);
  const digest = new TableDigest(table);
  let onItsWay: Promise<unknown> | undefined;
  for (const batch of batchesOf(source, table, watcher)) {
    for (const row of batch.rows) digest.add(row);
    const insert = insertOf(table, batch);
    await onItsWay;
    onItsWay = client.query(insert);
    // It is never awaited if the next read fails.
    onItsWay.catch(() => undefined);
    watcher.onBatch(batch.rows.length, batch.bytes);
  }
  await onItsWay;
  await carryOnSerials(client, source, table);
  watcher.onChecking();
  if (!(await digest.matches(client, rowCount))) {
    throw new UserError(
      `the copy of the table ${table.name} differs from the source, so none of the move was kept. ` +
        'Look for a trigger or a proxy that changes rows, and run this again',
    );
  }
}

// The check of a copy. Each row is spelled as one text and hashed, here from SQLite's values and by PostgreSQL from
// what it has stored. A table's digest is the sum of those hashes, so neither side sorts, and no row travels back.
import { hash } from 'node:crypto';
import type pg from 'pg';
import type { ColumnType, SqlValue } from '../db/sql.js';
import type { TableLayout } from './layout.js';
import { quoted } from './source.js';

/** 60 bits, which make a positive bigint. */
const HASH_DIGITS = 15;

interface Spelling {
  here(value: never): string;
  inSql(column: string): string;
}

function doubleInHex(value: number): string {
  const bytes = Buffer.allocUnsafe(8);
  bytes.writeDoubleBE(value);
  return bytes.toString('hex');
}

const SPELLINGS: Record<ColumnType, Spelling> = {
  integer: { here: (value: number) => BigInt(value).toString(), inSql: (column) => `${column}::text` },
  real: { here: doubleInHex, inSql: (column) => `encode(float8send(${column}), 'hex')` },
  // The length tells a comma in the text from one between columns.
  text: {
    here: (value: string) => `${Buffer.byteLength(value)}:${value}`,
    inSql: (column) => `octet_length(${column}) || ':' || ${column}`,
  },
  blob: { here: (value: Buffer) => hash('sha256', value), inSql: (column) => `encode(sha256(${column}), 'hex')` },
};

export class TableDigest {
  private sum = 0n;

  constructor(private readonly table: TableLayout) {}

  add(row: readonly SqlValue[]): void {
    const cells = this.table.columns.map(({ type }, index) =>
      row[index] === null ? '' : SPELLINGS[type].here(row[index] as never),
    );
    this.sum += BigInt(`0x${hash('sha256', cells.join()).slice(0, HASH_DIGITS)}`);
  }

  /** Whether the table in PostgreSQL has `rows` rows, and they are those that were added. */
  async matches(client: pg.Client, rows: number): Promise<boolean> {
    const cells = this.table.columns.map(({ name, type }) => `coalesce(${SPELLINGS[type].inSql(quoted(name))}, '')`);
    const hex = `encode(sha256(convert_to(concat_ws(',', ${cells.join(', ')}), 'UTF8')), 'hex')`;
    const [stored] = (
      await client.query(
        `SELECT count(*) AS rows, coalesce(sum(('x' || left(${hex}, ${HASH_DIGITS}))::bit(${4 * HASH_DIGITS})::bigint), 0)::text AS sum
         FROM ${quoted(this.table.name)}`,
      )
    ).rows;
    return stored.rows === rows && BigInt(stored.sum) === this.sum;
  }
}

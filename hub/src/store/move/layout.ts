// The tables and columns to copy are read from the two databases, so that a new migration needs no change here.
import type pg from 'pg';
import { MIGRATIONS } from '../db/migrations.js';
import { ELEMENT_TYPES } from '../db/postgres/binary-array.js';
import { tablesOf } from '../db/postgres/migrate.js';
import type { ColumnType } from '../db/sql.js';
import { damaged, type Source } from './source.js';

export interface Column {
  name: string;
  type: ColumnType;
  /** The database numbers it. */
  isSerial: boolean;
}

export interface TableLayout {
  name: string;
  columns: Column[];
}

const COLUMNS_QUERY = `
  SELECT relname AS table, attname AS name, atttypid AS oid, attidentity <> '' AS "isSerial"
  FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid JOIN pg_namespace ON pg_namespace.oid = relnamespace
  WHERE nspname = current_schema() AND relname = ANY($1) AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
  ORDER BY relname, attnum`;

function typeWith(oid: number): ColumnType {
  const type = (Object.keys(ELEMENT_TYPES) as ColumnType[]).find((each) => ELEMENT_TYPES[each].oid === oid);
  if (!type) throw new Error(`a move cannot copy a column of PostgreSQL's type ${oid}`);
  return type;
}

/** The tables of a target that is in the source's format. The source must have each, with the same columns. */
export async function readLayout(client: pg.Client, source: Source): Promise<TableLayout[]> {
  const tables = new Map<string, Column[]>();
  for (const { table, name, oid, isSerial } of (await client.query(COLUMNS_QUERY, [tablesOf(MIGRATIONS)])).rows) {
    tables.set(table, [...(tables.get(table) ?? []), { name, type: typeWith(oid), isSerial }]);
  }
  return [...tables].map(([name, columns]) => {
    const expected = columns.map((column) => column.name).sort();
    const found = source.columnsOf(name).sort();
    if (found.length === 0) throw damaged(source.file, `it has no table ${name}`);
    if (found.join() !== expected.join()) {
      throw damaged(source.file, `its table ${name} has the columns ${found.join(', ')}, not ${expected.join(', ')}`);
    }
    return { name, columns };
  });
}

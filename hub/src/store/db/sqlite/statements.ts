import type Sqlite from 'better-sqlite3';
import type { RowChange, SqlParam, SqlValue, Table } from '../sql.js';
import { upsertClause, valueColumns } from '../tables.js';

const MAX_PREPARED = 500;
const ROWS_PER_INSERT = 16;

function toSqlite(text: string): string {
  // SQLite plans a statement anew at each run if its LIMIT is a bare parameter.
  return text.replaceAll('= ANY(?)', 'IN (SELECT value FROM json_each(?))').replaceAll('LIMIT ?', 'LIMIT +?');
}

export function bindable(params: readonly SqlParam[]): SqlValue[] {
  return params.map((param) => (Array.isArray(param) ? JSON.stringify(param) : (param as SqlValue)));
}

function rowStatement(action: RowChange['action'], table: Table, rows: number): string {
  const names = Object.keys(table.columns);
  if (action !== 'update') {
    const values = Array(rows).fill(`(${names.map(() => '?').join(', ')})`);
    // A fault ends the whole transaction anyway, and saying so spares SQLite a journal for each statement.
    const insert = `INSERT OR ROLLBACK INTO ${table.name} (${names.join(', ')}) VALUES ${values.join(', ')}`;
    return action === 'upsert' ? `${insert} ${upsertClause(table)}` : insert;
  }
  const equals = (columns: readonly string[]): string[] => columns.map((column) => `${column} = ?`);
  return `UPDATE OR ROLLBACK ${table.name} SET ${equals(valueColumns(table)).join(', ')} WHERE ${equals(table.key).join(' AND ')}`;
}

/** Prepares each statement once. */
export class Statements {
  private readonly byText = new Map<string, Sqlite.Statement>();
  private readonly columnNames = new WeakMap<Sqlite.Statement, string[]>();
  private readonly byTable = new WeakMap<Table, Map<string, Sqlite.Statement>>();

  constructor(private readonly connection: Sqlite.Database) {}

  get(text: string): Sqlite.Statement {
    let statement = this.byText.get(text);
    if (!statement) {
      if (this.byText.size >= MAX_PREPARED) this.byText.clear();
      statement = this.connection.prepare(toSqlite(text));
      this.byText.set(text, statement);
    }
    return statement;
  }

  /** Rows become objects here, which is quicker than in the native module. */
  all(text: string, params: readonly SqlParam[]): Record<string, unknown>[] {
    const statement = this.get(text);
    const names =
      this.columnNames.get(statement) ??
      statement
        .raw()
        .columns()
        .map((column) => column.name);
    this.columnNames.set(statement, names);
    return (statement.all(bindable(params)) as unknown[][]).map((values) => {
      const row: Record<string, unknown> = {};
      for (let index = 0; index < names.length; index++) row[names[index] as string] = values[index];
      return row;
    });
  }

  save({ action, table, rows }: RowChange): void {
    if (action === 'update') {
      const update = this.forRows(action, table, 1);
      for (const row of rows) update.run(...row);
      return;
    }
    for (let start = 0; start < rows.length; ) {
      const count = rows.length - start >= ROWS_PER_INSERT ? ROWS_PER_INSERT : 1;
      this.forRows(action, table, count).run(...([] as SqlValue[]).concat(...rows.slice(start, start + count)));
      start += count;
    }
  }

  private forRows(action: RowChange['action'], table: Table, rows: number): Sqlite.Statement {
    const ofTable = this.byTable.get(table) ?? new Map<string, Sqlite.Statement>();
    const statement = ofTable.get(action + rows) ?? this.connection.prepare(rowStatement(action, table, rows));
    this.byTable.set(table, ofTable.set(action + rows, statement));
    return statement;
  }
}

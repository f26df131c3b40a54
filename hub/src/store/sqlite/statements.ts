import type Sqlite from 'better-sqlite3';
import type { RowChange, SqlParam, SqlValue, Table } from '../sql.js';
import { upsertClause, valueColumns } from '../tables.js';

const MAX_PREPARED = 500;

export function toSqlite(text: string): string {
  return text.replaceAll('= ANY(?)', 'IN (SELECT value FROM json_each(?))');
}

export function bindable(params: readonly SqlParam[]): SqlValue[] {
  return params.map((param) => (Array.isArray(param) ? JSON.stringify(param) : (param as SqlValue)));
}

function rowStatement(action: RowChange['action'], table: Table): string {
  const names = Object.keys(table.columns);
  if (action !== 'update') {
    const insert = `INSERT INTO ${table.name} (${names.join(', ')}) VALUES (${names.map(() => '?').join(', ')})`;
    return action === 'upsert' ? `${insert} ${upsertClause(table)}` : insert;
  }
  const equals = (columns: readonly string[]): string[] => columns.map((column) => `${column} = ?`);
  return `UPDATE ${table.name} SET ${equals(valueColumns(table)).join(', ')} WHERE ${equals(table.key).join(' AND ')}`;
}

/** Prepares each statement once. */
export class Statements {
  private readonly byText = new Map<string, Sqlite.Statement>();
  private readonly byTable = {
    insert: new WeakMap<Table, Sqlite.Statement>(),
    upsert: new WeakMap<Table, Sqlite.Statement>(),
    update: new WeakMap<Table, Sqlite.Statement>(),
  };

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

  save({ action, table, rows }: RowChange): void {
    let statement = this.byTable[action].get(table);
    if (!statement) {
      statement = this.connection.prepare(rowStatement(action, table));
      this.byTable[action].set(table, statement);
    }
    // A row begins with its key, which an update takes last.
    const keyLength = action === 'update' ? table.key.length : 0;
    for (const row of rows) {
      if (keyLength === 0) statement.run(...row);
      else statement.run(...row.slice(keyLength), ...row.slice(0, keyLength));
    }
  }
}

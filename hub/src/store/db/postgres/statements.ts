import type { QueryConfig } from 'pg';
import type { RowChange, SqlParam } from '../sql.js';
import { upsertClause, valueColumns } from '../tables.js';
import { binaryArray, ELEMENT_TYPES } from './binary-array.js';

/** PostgreSQL refuses a NUL. No stored text holds one, so a look-up by such text just finds nothing, as on SQLite. */
function withoutNul(param: unknown): unknown {
  if (Array.isArray(param)) return param.map(withoutNul);
  return typeof param === 'string' ? param.replaceAll('\0', '\uFFFD') : param;
}

export function toQuery(text: string, params: readonly SqlParam[]): QueryConfig {
  let position = 0;
  return { text: text.replace(/\?/g, () => `$${++position}`), values: params.map(withoutNul) };
}

function bulkStatement({ action, table }: RowChange, firstParam: number): string {
  const names = Object.keys(table.columns).join(', ');
  const arrays = Object.values(table.columns).map(
    (type, index) => `$${firstParam + index}::${ELEMENT_TYPES[type].name}[]`,
  );
  const given = `unnest(${arrays.join(', ')}) AS given (${names})`;
  if (action !== 'update') {
    return `INSERT INTO ${table.name} (${names}) SELECT * FROM ${given} ${action === 'upsert' ? upsertClause(table) : ''}`;
  }
  const assignments = valueColumns(table).map((column) => `${column} = given.${column}`);
  const match = table.key.map((column) => `${table.name}.${column} = given.${column}`);
  return `UPDATE ${table.name} SET ${assignments.join(', ')} FROM ${given} WHERE ${match.join(' AND ')}`;
}

/** All the changes as one statement, with an array for each column: one round trip whatever their number. */
export function toBulkQuery(changes: readonly RowChange[]): QueryConfig {
  const values: unknown[] = [];
  const steps = changes.map((change, index) => {
    const step = `step${index} AS (${bulkStatement(change, values.length + 1)})`;
    for (const [column, type] of Object.values(change.table.columns).entries()) {
      const cells = change.rows.map((row) => row[column] ?? null);
      values.push(binaryArray(type, cells));
    }
    return step;
  });
  return { text: `WITH ${steps.join(', ')} SELECT 1`, values };
}

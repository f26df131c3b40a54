// The tables that are written in bulk, with their columns in the order of a row's values. A row for an update ends
// with its key, as the statement does.
import type { Table } from './sql.js';

const int = 'integer';
const text = 'text';
const real = 'real';

function table(name: string, key: readonly string[], columns: Table['columns']): Table {
  return { name, key, columns };
}

function sums(name: string, key: readonly string[], columns: Table['columns']): Table {
  return { name, key, columns, accumulates: true };
}

const changingTaskColumns = {
  status: text,
  route_key: text,
  due_at: int,
  agent: text,
  runner: text,
  failure_code: text,
  result_generation: int,
  attention: text,
  unreviewed: int,
  judged_at: int,
  judged: text,
  finished_at: int,
  state: text,
  seq: int,
} as const;

export const TABLES = {
  meta: table('meta', ['id'], { state: text, id: int }),
  taskChanges: table('tasks', ['seq'], changingTaskColumns),
  tasks: table('tasks', ['seq'], { ...changingTaskColumns, id: text, priority: int, created_at: int, terms: text }),
  taskIds: table('task_ids', ['task_id'], { task_id: text, task_seq: int }),
  specs: table('specs', ['task_seq'], { task_seq: int, search: text, spec: text }),
  labels: table('labels', ['label', 'task_seq'], { label: text, task_seq: int }),
  dependencies: table('dependencies', ['needed_seq', 'task_seq'], { needed_seq: int, task_seq: int }),
  followUps: table('follow_ups', ['task_seq'], { task_seq: int, followed_seq: int }),
  waits: table('waits', ['task_seq', 'needed_seq'], { task_seq: int, needed_seq: int }),
  taskMarks: table('task_marks', ['mark', 'block'], { mark: text, block: int }),
  idempotencyKeys: table('idempotency_keys', ['key_hash'], { key_hash: text, body_hash: text, seq: int }),
  routes: table('routes', ['route_key'], {
    route_key: text,
    revision: int,
    head_priority: int,
    head_seq: int,
    needs: text,
  }),
  batches: table('batches', ['first_seq'], {
    first_seq: int,
    id: text,
    due_at: int,
    finished_at: int,
    cap_alert: int,
    state: text,
  }),
  batchReceipts: table('batch_receipts', ['first_seq'], { first_seq: int, key_hash: text, task_ids: text }),
  agents: table('agents', ['name'], { name: text, revision: int, state: text }),
  attempts: table('attempts', ['task_seq', 'generation'], {
    task_seq: int,
    generation: int,
    state: text,
    result: text,
  }),
  messages: table('messages', ['task_seq', 'id'], { task_seq: int, id: int, body: text }),
  events: table('events', ['id'], { id: int, at: int, of_tasks: int, bodies: text }),
  logs: table('logs', ['task_seq', 'generation'], { task_seq: int, generation: int, last_seq: int, size_bytes: int }),
  logChunks: table('log_chunks', ['task_seq', 'generation', 'end_offset'], {
    task_seq: int,
    generation: int,
    end_offset: int,
    stream: text,
    bytes: 'blob',
  }),
  runtimeEvents: table('runtime_events', [], { at: int, task_id: text, body: text }),
  frictionEvents: table('friction_events', [], { at: int, task_id: text, body: text }),
  waste: table('waste', ['task_id', 'generation'], {
    task_id: text,
    generation: int,
    at: int,
    wasted_ms: int,
    wasted_usd: real,
  }),
  activity: sums('activity', ['at'], {
    at: int,
    started: int,
    completed: int,
    failed: int,
    wait_ms: int,
    cost_usd: real,
    wasted_ms: int,
    wasted_usd: real,
    unpriced: int,
  }),
  issues: table('issues', ['cause'], { cause: text, body: text }),
  outbox: table('outbox', [], { url: text, message_id: text, created_at: int, due_at: int, tries: int, payload: text }),
};

export function valueColumns({ columns, key }: Table): string[] {
  return Object.keys(columns).filter((column) => !key.includes(column));
}

/** The end of an insert that replaces, or adds to, a row with the same key; both databases spell it alike. */
export function upsertClause(of: Table): string {
  const before = (column: string): string => (of.accumulates ? `${of.name}.${column} + ` : '');
  const assignments = valueColumns(of).map((column) => `${column} = ${before(column)}excluded.${column}`);
  const action = assignments.length > 0 ? `UPDATE SET ${assignments.join(', ')}` : 'NOTHING';
  return `ON CONFLICT (${of.key.join(', ')}) DO ${action}`;
}

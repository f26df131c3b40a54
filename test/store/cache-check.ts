// The rules edit cached records in place. An edit that is never written, or a write that a hub never loads, would show
// only after a restart, so the store's rig and the simulation compare the two at every commit.
import { isDeepStrictEqual } from 'node:util';
import type { Change } from '../../hub/src/core/change.js';
import { UnitOfWork } from '../../hub/src/store/commit/unit-of-work.js';
import type { Sql } from '../../hub/src/store/db/sql.js';

type Row = Record<string, unknown>;
type Report = (difference: string) => void;

const JSON_COLUMNS = ['terms', 'state', 'attention'];
const FIRST_READY_TASKS = `SELECT route_key, priority, seq FROM (
  SELECT route_key, priority, seq, row_number() OVER (PARTITION BY route_key ORDER BY priority DESC, seq) AS place
  FROM tasks WHERE route_key IS NOT NULL) AS ready WHERE place = 1`;

/** Reads a column for each field that the record has, so a new field is compared too. */
function asRecord(row: Row | undefined, cached: object): Row | undefined {
  if (!row) return undefined;
  const valueFor = (field: string): unknown => {
    const value = row[field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)];
    return JSON_COLUMNS.includes(field) ? JSON.parse(value as string) : value;
  };
  return Object.fromEntries(Object.keys(cached).map((field) => [field, valueFor(field)]));
}

function compare(name: string, cached: unknown, stored: unknown, report: Report): void {
  const [cachedText, storedText] = [JSON.stringify(cached ?? null), JSON.stringify(stored ?? null)];
  // The order of the fields may differ.
  if (cachedText === storedText || isDeepStrictEqual(JSON.parse(cachedText), JSON.parse(storedText))) return;
  report(`${name} is cached as ${cachedText}, and stored as ${storedText}`);
}

async function checkAgents({ fleet }: Change, sql: Sql, report: Report): Promise<void> {
  const rows = await sql.all<{ name: string; state: string }>('SELECT name, state FROM agents');
  const stored = new Map(rows.map(({ name, state }) => [name, JSON.parse(state)]));
  for (const name of new Set([...fleet.agents.keys(), ...stored.keys()])) {
    compare(`agent ${name}`, fleet.agents.get(name), stored.get(name), report);
  }
}

async function checkById(table: string, key: string, cached: Map<unknown, object>, sql: Sql, report: Report) {
  if (cached.size === 0) return;
  const rows = await sql.all<Row>(`SELECT * FROM ${table} WHERE ${key} = ANY(?)`, [...cached.keys()] as string[]);
  const stored = new Map(rows.map((row) => [row[key], row]));
  for (const [id, record] of cached) compare(`${id} of ${table}`, record, asRecord(stored.get(id), record), report);
}

/**
 * Routes need not be equal: a claim moves a head forward only in memory, and a hub may keep a route that another has
 * emptied. What must hold is that neither copy hides a ready task.
 */
async function checkRoutes({ routes }: Change, sql: Sql, report: Report): Promise<void> {
  const firstTasks = await sql.all<{ route_key: string; priority: number; seq: number }>(FIRST_READY_TASKS);
  if (firstTasks.length === 0) return;
  const rows = await sql.all<{ route_key: string; head_priority: number; head_seq: number; needs: string }>(
    'SELECT * FROM routes',
  );
  for (const { route_key: key, priority, seq } of firstTasks) {
    const cached = routes.all.get(key);
    const row = rows.find((each) => each.route_key === key);
    const heads = { cached: cached?.head, stored: row && { priority: row.head_priority, seq: row.head_seq } };
    for (const [copy, head] of Object.entries(heads)) {
      const reachesTask = head && (head.priority > priority || (head.priority === priority && head.seq <= seq));
      if (!reachesTask) report(`task ${seq} is ready, but its ${copy} route begins at ${JSON.stringify(head)}`);
    }
    compare(`route ${key}`, cached?.needs, row && JSON.parse(row.needs), report);
  }
}

/**
 * Call it as a transaction's last step, where no other hub can write in between, with what its work returned. It reports
 * instead of throwing, since the hub would answer a throw by dropping its cache and trying again.
 */
export async function checkCache(outcome: unknown, sql: Sql, report: Report): Promise<void> {
  if (!(outcome instanceof UnitOfWork)) return;
  const { change } = outcome;
  await checkAgents(change, sql, report);
  await checkById('tasks', 'seq', change.tasks, sql, report);
  await checkById('batches', 'id', change.batches, sql, report);
  await checkRoutes(change, sql, report);
}

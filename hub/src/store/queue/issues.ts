import type { Issue } from '../../../../shared/src/operations.js';
import { type Findings, findIssues, UNROUTABLE_AFTER_MS } from '../../core/monitor.js';
import { isoTime } from '../../core/views.js';
import { whyRouteWaits } from '../../core/waiting.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import type { SqlValue } from '../db/sql.js';
import { TABLES } from '../db/tables.js';

const TOP_TASKS = 5;

export async function loadIssues({ sql }: UnitOfWork): Promise<Map<string, Issue>> {
  const rows = await sql.all<{ cause: string; body: string }>('SELECT cause, body FROM issues ORDER BY cause');
  return new Map(rows.map((row) => [row.cause, JSON.parse(row.body)]));
}

async function findWaste({ sql, change }: UnitOfWork): Promise<Omit<Findings, 'unroutable'>> {
  const since = change.now - change.settings.expensive_failure_window;
  const [total] = await sql.all<{ ms: number | null; usd: number | null }>(
    'SELECT sum(wasted_ms) AS ms, sum(wasted_usd) AS usd FROM waste WHERE at > ?',
    since,
  );
  const found = { wastedMs: total?.ms ?? 0, wastedUsd: total?.usd ?? 0, topWasters: [] };
  if (found.wastedMs <= change.settings.expensive_failure_threshold) return found;
  const top = await sql.all<{ task_id: string; ms: number }>(
    `WITH recent AS MATERIALIZED (SELECT task_id, wasted_ms FROM waste WHERE at > ? AND wasted_ms > 0)
     SELECT task_id, sum(wasted_ms) AS ms FROM recent GROUP BY task_id ORDER BY ms DESC, task_id LIMIT ?`,
    since,
    TOP_TASKS,
  );
  return { ...found, topWasters: top.map((row) => ({ taskId: row.task_id, wastedMs: row.ms })) };
}

/** A hub that empties a route deletes its row, which leaves the others nothing to load. */
async function forgetDeletedRoutes({ change: { routes }, sql }: UnitOfWork): Promise<void> {
  if (routes.all.size === 0) return;
  const stored = new Set(
    (await sql.all<{ route_key: string }>('SELECT route_key FROM routes')).map((row) => row.route_key),
  );
  for (const route of routes.all.values()) if (!stored.has(route.key)) routes.remove(route);
}

/** A backlog may be old, and have lost its agents only just now. */
function noteUnroutable(unit: UnitOfWork, areSome: boolean): number {
  const { meta, now } = unit.change;
  const since = areSome ? (meta.unroutableSince ?? now) : undefined;
  if (since !== meta.unroutableSince) unit.markChanged();
  meta.unroutableSince = since;
  return since ?? now;
}

async function findUnroutable(unit: UnitOfWork): Promise<Findings['unroutable']> {
  const { change, sql } = unit;
  const routes = [...change.routes.all.values()].filter((route) => whyRouteWaits(change, route).reason === 'no_agent');
  const since = noteUnroutable(unit, routes.length > 0);
  if (routes.length === 0) return undefined;
  const rows = await sql.all<{ route_key: string; tasks: number; oldest: number }>(
    'SELECT route_key, count(*) AS tasks, min(seq) AS oldest FROM tasks WHERE route_key = ANY(?) GROUP BY route_key',
    routes.map((route) => route.key),
  );
  // No claim ever visits these routes, so one whose tasks were all cancelled is cleared away here.
  const inUse = new Set(rows.map((row) => row.route_key));
  const empty = routes.filter((route) => !inUse.has(route.key));
  for (const route of empty) change.routes.remove(route);
  const emptyKeys = empty.map((route) => route.key);
  if (empty.length > 0) await sql.run('DELETE FROM routes WHERE route_key = ANY(?)', emptyKeys);
  if (rows.length === 0) return undefined;
  const first = rows.reduce((least, row) => (row.oldest < least.oldest ? row : least));
  const [oldest] = await unit.loadTasks([first.oldest]);
  const route = change.routes.all.get(first.route_key);
  if (!oldest || !route || change.now - Math.max(since, oldest.state.readyAt ?? since) < UNROUTABLE_AFTER_MS)
    return undefined;
  const count = rows.reduce((sum, row) => sum + row.tasks, 0);
  return { count, oldestTaskId: oldest.id, why: whyRouteWaits(change, route).message };
}

/** Makes the stored issues agree with their causes, with an event and a webhook for each that opens or resolves. */
export async function updateIssues(unit: UnitOfWork): Promise<void> {
  const { change, sql } = unit;
  await unit.flush();
  await forgetDeletedRoutes(unit);
  const current = findIssues(change, { ...(await findWaste(unit)), unroutable: await findUnroutable(unit) });
  const stored = await loadIssues(unit);
  const tell = (what: 'opened' | 'resolved', issue: Issue): void => {
    change.event({ type: `issue_${what}`, condition: issue.condition, message: issue.message });
    change.webhook(`issue.${what}`, () => issue);
  };
  const rows: SqlValue[][] = [];
  for (const [cause, found] of current) {
    const known = stored.get(cause);
    const issue = { ...found, opened_at: known?.opened_at ?? isoTime(change.now) };
    if (!known) tell('opened', issue);
    if (JSON.stringify(known) !== JSON.stringify(issue)) rows.push([cause, JSON.stringify(issue)]);
  }
  if (rows.length > 0) {
    await sql.save([{ action: 'upsert', table: TABLES.issues, rows }]);
    unit.markChanged();
  }
  const resolved = [...stored].filter(([cause]) => !current.has(cause));
  for (const [, issue] of resolved) tell('resolved', issue);
  const causes = resolved.map(([cause]) => cause);
  if (causes.length > 0) await sql.run('DELETE FROM issues WHERE cause = ANY(?)', causes);
}

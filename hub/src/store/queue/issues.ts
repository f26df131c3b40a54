import type { Issue } from '../../../../shared/src/operations.js';
import { type Findings, findIssues } from '../../core/monitor.js';
import { isoTime } from '../../core/views.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import type { SqlValue } from '../db/sql.js';
import { TABLES } from '../db/tables.js';
import { findCapAlerts } from './budget-store.js';
import type { RouteWatch } from './route-watch.js';
import { findScheduleTroubles } from './schedules/troubles.js';

const TOP_TASKS = 5;

export async function loadIssues({ sql }: UnitOfWork): Promise<Map<string, Issue>> {
  const rows = await sql.all<{ cause: string; body: string }>('SELECT cause, body FROM issues ORDER BY cause');
  return new Map(rows.map((row) => [row.cause, JSON.parse(row.body)]));
}

async function findWaste({
  sql,
  change,
}: UnitOfWork): Promise<Pick<Findings, 'wastedMs' | 'wastedUsd' | 'topWasters'>> {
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

/** Makes the stored issues agree with their causes, with an event and a webhook for each that opens or resolves. */
export async function updateIssues(unit: UnitOfWork, routes: RouteWatch): Promise<void> {
  const { change, sql } = unit;
  await unit.flush();
  const current = findIssues(change, {
    ...(await findWaste(unit)),
    unroutable: await routes.look(unit),
    schedules: await findScheduleTroubles(sql),
    capAlerts: await findCapAlerts(unit),
  });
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

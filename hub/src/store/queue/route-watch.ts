import { type Findings, UNROUTABLE_AFTER_MS } from '../../core/monitor.js';
import type { Route } from '../../core/routes.js';
import { lacksAgent, whyKindWaits } from '../../core/waiting.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';

/** With more unroutable routes than this, each look counts the next few, so the total lags a little. */
const ROUTES_PER_LOOK = 2_000;
/** A hub reads all the routes again once it has this many times as many as the store. */
const STALE_FACTOR = 1.25;

const TALLY_QUERY =
  'SELECT route_key, count(*) AS tasks, min(seq) AS oldest FROM tasks WHERE route_key = ANY(?) GROUP BY route_key';

/** A backlog may be old, and have lost its agents only just now. */
function noteUnroutable(unit: UnitOfWork, areSome: boolean): number {
  const { meta, now } = unit.change;
  const since = areSome ? (meta.unroutableSince ?? now) : undefined;
  if (since !== meta.unroutableSince) unit.markChanged();
  meta.unroutableSince = since;
  return since ?? now;
}

/** A hub that empties a route deletes its row, which leaves the others nothing to load. */
async function forgetDeleted({ change: { routes }, sql }: UnitOfWork): Promise<void> {
  if (routes.all.size === 0) return;
  const [stored] = await sql.all<{ total: number }>('SELECT count(*) AS total FROM routes');
  if (routes.all.size <= (stored?.total ?? 0) * STALE_FACTOR) return;
  const rows = await sql.all<{ route_key: string }>('SELECT route_key FROM routes');
  const keys = new Set(rows.map((row) => row.route_key));
  for (const route of routes.all.values()) if (!keys.has(route.key)) routes.remove(route);
}

/** No claim ever visits these routes, so one whose tasks were all cancelled is cleared away here. */
async function tally({ change, sql }: UnitOfWork, routes: readonly Route[]): Promise<void> {
  const keysOf = (some: readonly Route[]): string[] => some.map((route) => route.key);
  const rows = await sql.all<{ route_key: string; tasks: number; oldest: number }>(TALLY_QUERY, keysOf(routes));
  const tallies = new Map(rows.map((row) => [row.route_key, { tasks: row.tasks, oldestSeq: row.oldest }]));
  for (const route of routes) route.tally = tallies.get(route.key);
  const empty = routes.filter((route) => !route.tally);
  for (const route of empty) change.routes.remove(route);
  if (empty.length > 0) await sql.run('DELETE FROM routes WHERE route_key = ANY(?)', keysOf(empty));
}

/** The monitor's look at the routes that claims do not reach. */
export class RouteWatch {
  private nextToCount = 0;

  /** With `isShared`, other hubs may empty routes. */
  constructor(private readonly isShared: boolean) {}

  /** Finds the tasks that have waited too long for want of an agent. Flush first. */
  async look(unit: UnitOfWork): Promise<Findings['unroutable']> {
    const { change } = unit;
    if (this.isShared) await forgetDeleted(unit);
    const kinds = [...change.routes.kinds.values()].filter((kind) => lacksAgent(change, kind));
    const routes = kinds.flatMap((kind) => kind.routes);
    const since = noteUnroutable(unit, routes.length > 0);
    if (routes.length === 0) return undefined;
    const start = this.nextToCount < routes.length ? this.nextToCount : 0;
    const counted = routes.slice(start, start + ROUTES_PER_LOOK);
    await tally(unit, counted);
    this.nextToCount = start + counted.filter((route) => route.tally).length;

    let count = 0;
    let first: { route: Route; seq: number } | undefined;
    for (const route of routes) {
      if (!route.tally) continue;
      count += route.tally.tasks;
      if (!first || route.tally.oldestSeq < first.seq) first = { route, seq: route.tally.oldestSeq };
    }
    const [oldest] = await unit.loadTasks(first ? [first.seq] : []);
    if (!first || !oldest) return undefined;
    if (change.now - Math.max(since, oldest.state.readyAt ?? since) < UNROUTABLE_AFTER_MS) return undefined;
    return { count, oldestTaskId: oldest.id, why: whyKindWaits(change, first.route.kind).message };
  }
}

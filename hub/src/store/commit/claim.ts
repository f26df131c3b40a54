import { assign, assignMessage } from '../../core/assignment.js';
import { fixStart, mayHaveStart } from '../../core/lineage.js';
import type { AttemptRecord, TaskRecord } from '../../core/model.js';
import { compareQueue, type Route } from '../../core/routes.js';
import { place } from '../../core/routing.js';
import type { Read } from '../db/sql.js';
import { startOrHoldBack } from './starts.js';
import type { UnitOfWork } from './unit-of-work.js';

/** More is left to the next commit, so that none holds the event loop for long. */
const CLAIMS_PER_COMMIT = 512;
const FETCHES_PER_COMMIT = 128;

/** A route is busy when a claim takes this many of its tasks, and leaves more. */
const BUSY_ROUTE_TASKS = 8;
/** A longer spec is read when it is needed. */
const LONGEST_SPEC_BYTES = 4_096;

export const READY_TASKS_QUERY = `
  SELECT tasks.*, (SELECT CASE WHEN octet_length(spec) <= ${LONGEST_SPEC_BYTES} THEN spec END FROM specs WHERE task_seq = seq) AS spec
  FROM tasks WHERE route_key = ? ORDER BY priority DESC, seq LIMIT ?`;

/** A route's first ready tasks, last first. */
interface Lane {
  route: Route;
  fetched: TaskRecord[];
  isComplete: boolean;
}

async function refill(unit: UnitOfWork, lane: Lane, room: number, isFirst: boolean): Promise<void> {
  const isReady = (task: TaskRecord): boolean => task.routeKey === lane.route.key;
  const inMemory = unit.change.newRoutes.get(lane.route);
  if (inMemory) {
    // A task that finds a free slot at once is then written once, already assigned.
    lane.fetched = [...inMemory].filter(isReady).sort(compareQueue).reverse();
    lane.isComplete = true;
    return;
  }
  if (!isFirst || unit.change.writes.routes.has(lane.route)) await unit.flush();
  // One more than fits, which tells where the route will then begin.
  const limit = Math.min(room, CLAIMS_PER_COMMIT) + 1;
  const read: Read = [READY_TASKS_QUERY, lane.route.key, limit];
  const tasks = await unit.queryTasks(...read);
  lane.isComplete = tasks.length < limit;
  if (!lane.isComplete && limit > BUSY_ROUTE_TASKS) unit.busyRouteRead = read;
  lane.fetched = tasks.filter(isReady).reverse();
}

/** `lanes` stays sorted with the best head last. */
function reinsert(lanes: Lane[], lane: Lane): void {
  const next = lane.fetched.at(-1);
  if (next) lane.route.head = { priority: next.priority, seq: next.seq };
  lanes.splice(lanes.findLastIndex((other) => compareQueue(other.route.head, lane.route.head) >= 0) + 1, 0, lane);
}

/** A task that was held back may have joined another route, whose lane must then be read anew. */
function follow({ change }: UnitOfWork, lanes: Lane[], { routeKey }: TaskRecord): void {
  const route = routeKey === null ? undefined : change.routes.all.get(routeKey);
  if (!route) return;
  const known = lanes.findIndex((lane) => lane.route === route);
  if (known >= 0) lanes.splice(known, 1);
  reinsert(lanes, { route, fetched: [], isComplete: false });
}

async function sendAssignments(unit: UnitOfWork, attempts: readonly AttemptRecord[]): Promise<void> {
  const { change } = unit;
  await unit.loadSpecs(attempts.map((attempt) => attempt.taskSeq));
  for (const attempt of attempts) {
    const { taskSeq } = attempt;
    const agent = change.fleet.agentOf(attempt);
    change.send(agent, assignMessage(change.task(taskSeq), attempt, agent, unit.specs.get(taskSeq) as string));
  }
}

/** Gives ready tasks to this hub's sidecars, in queue order across all the routes that have room. */
export async function claim(unit: UnitOfWork): Promise<void> {
  const { change } = unit;
  if (change.meta.paused || change.routes.all.size === 0 || !change.fleet.hasFreeSlotAt(change.hubId)) return;
  const lanes = [...change.routes.worthTrying(change.meta.fleetShape)]
    .filter((route) => place(change, route))
    .sort((first, second) => compareQueue(second.head, first.head))
    .map((route): Lane => ({ route, fetched: [], isComplete: false }));
  const attempts: AttemptRecord[] = [];
  const refilled = new Set<Lane>();
  const emptied: string[] = [];
  let heirs = 0;
  for (let lane = lanes.pop(); lane; lane = lanes.pop()) {
    const placement = place(change, lane.route);
    if (!placement) continue;
    if (Math.max(attempts.length, heirs) >= CLAIMS_PER_COMMIT || refilled.size > FETCHES_PER_COMMIT) {
      change.sweepBy(change.now);
      unit.renewLease();
      break;
    }
    const task = lane.fetched.pop();
    if (!task) await refill(unit, lane, placement.room, !refilled.has(lane));
    else if (!mayHaveStart(task)) attempts.push(assign(change, task, placement, lane.route.needs));
    else {
      // The attempt to carry on from may have closed in this same transaction.
      if (heirs++ === 0) await unit.flush();
      const start = await startOrHoldBack(unit, task, placement);
      if (start) {
        const attempt = assign(change, task, placement, lane.route.needs);
        fixStart(change, attempt, start);
        attempts.push(attempt);
      } else follow(unit, lanes, task);
    }
    refilled.add(lane);
    if (lane.fetched.length > 0 || !lane.isComplete) reinsert(lanes, lane);
    else {
      change.routes.remove(lane.route);
      const isUnwritten = change.writes.routes.delete(lane.route) && !unit.hasFlushed;
      if (!isUnwritten || !change.newRoutes.has(lane.route)) emptied.push(lane.route.key);
    }
  }
  const gone = emptied.filter((key) => !change.routes.all.has(key));
  if (gone.length > 0) await unit.sql.run('DELETE FROM routes WHERE route_key = ANY(?)', gone);
  if (attempts.length > 0) await sendAssignments(unit, attempts);
}

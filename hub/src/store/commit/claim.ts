import { fitsBytes } from '../../../../shared/src/validation.js';
import { assign, assignMessage } from '../../core/assignment.js';
import { holdForCap } from '../../core/cap.js';
import { compareQueue } from '../../core/line.js';
import { fixStart, mayHaveStart } from '../../core/lineage.js';
import type { AttemptRecord, TaskRecord } from '../../core/model.js';
import { freeSlotsAtHub, type Placement, Placer } from '../../core/placement.js';
import type { Route } from '../../core/routes.js';
import type { Read } from '../db/sql.js';
import { startOrHoldBack } from './starts.js';
import type { UnitOfWork } from './unit-of-work.js';

/** More is left to the next commit, so that none holds the event loop for long. */
const CLAIMS_PER_COMMIT = 512;
const FETCHES_PER_COMMIT = 128;
const SPEC_BYTES_PER_COMMIT = 16 * 1024 * 1024;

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

async function sendAssignments(unit: UnitOfWork, attempts: readonly AttemptRecord[]): Promise<void> {
  const { change } = unit;
  await unit.loadSpecs(attempts.map((attempt) => attempt.taskSeq));
  for (const attempt of attempts) {
    const specText = unit.specs.get(attempt.taskSeq) as string;
    change.send(change.fleet.agentOf(attempt), assignMessage(change, attempt, specText));
  }
}

/** Nothing for a short one. */
async function longSpecBytes({ specs, sql }: UnitOfWork, seq: number): Promise<number | undefined> {
  const known = specs.get(seq);
  const query = 'SELECT octet_length(spec) AS bytes FROM specs WHERE task_seq = ?';
  const bytes = known ? Buffer.byteLength(known) : ((await sql.all<{ bytes: number }>(query, seq))[0]?.bytes ?? 0);
  return bytes > LONGEST_SPEC_BYTES ? bytes : undefined;
}

class Claim {
  private readonly placer: Placer;
  private readonly lanes = new Map<Route, Lane>();
  private readonly refilled = new Set<Route>();
  private readonly attempts: AttemptRecord[] = [];
  private readonly emptied: string[] = [];
  private heirs = 0;
  private held = 0;
  private specBytes = 0;

  constructor(private readonly unit: UnitOfWork) {
    this.placer = new Placer(unit.change);
  }

  async fill(slots: number): Promise<void> {
    const { unit, placer, attempts } = this;
    const { change } = unit;
    while (attempts.length < slots) {
      const placement = placer.next();
      if (!placement) break;
      if (this.hasDoneEnough) {
        change.sweepBy(change.now);
        unit.renewLease();
        break;
      }
      const { route } = placement;
      const lane = this.laneOf(route);
      const task = lane.fetched.at(-1);
      if (!task) await refill(unit, lane, Math.max(placement.room, this.held), !this.refilled.has(route));
      else if (holdForCap(change, task)) this.passOverHeld(lane);
      else if (this.isPlain(task)) this.open(lane, placement);
      else await this.openWithCare(task, lane, placement);
      this.refilled.add(route);
      this.advance(lane);
    }
    placer.end();
    const gone = this.emptied.filter((key) => !change.routes.all.has(key));
    if (gone.length > 0) await unit.sql.run('DELETE FROM routes WHERE route_key = ANY(?)', gone);
    if (attempts.length > 0) await sendAssignments(unit, attempts);
  }

  private get hasDoneEnough(): boolean {
    const claims = Math.max(this.attempts.length, this.heirs, this.held);
    return (
      claims >= CLAIMS_PER_COMMIT || this.refilled.size > FETCHES_PER_COMMIT || this.specBytes >= SPEC_BYTES_PER_COMMIT
    );
  }

  private laneOf(route: Route): Lane {
    const lane = this.lanes.get(route) ?? { route, fetched: [], isComplete: false };
    this.lanes.set(route, lane);
    return lane;
  }

  /** It can be assigned with no further read. */
  private isPlain(task: TaskRecord): boolean {
    const spec = this.unit.specs.get(task.seq);
    return spec !== undefined && fitsBytes(spec, LONGEST_SPEC_BYTES) && !mayHaveStart(task);
  }

  private open(lane: Lane, placement: Placement, specBytes?: number): AttemptRecord {
    const attempt = assign(this.unit.change, lane.fetched.pop() as TaskRecord, placement, lane.route.kind.needs);
    this.attempts.push(attempt);
    if (specBytes) {
      attempt.specBytes = specBytes;
      this.placer.noteUnconfirmed(placement.agent, specBytes);
    }
    return attempt;
  }

  private async openWithCare(task: TaskRecord, lane: Lane, placement: Placement): Promise<void> {
    const { unit } = this;
    const specBytes = await longSpecBytes(unit, task.seq);
    this.specBytes += specBytes ?? 0;
    if (!mayHaveStart(task)) {
      this.open(lane, placement, specBytes);
      return;
    }
    // The attempt to carry on from may have closed in this same transaction.
    if (this.heirs++ === 0) await unit.flush();
    const start = await startOrHoldBack(unit, task, placement);
    if (start) fixStart(unit.change, this.open(lane, placement, specBytes), start);
    else this.skip(lane);
  }

  private passOverHeld(lane: Lane): void {
    lane.fetched.pop();
    this.held++;
  }

  /** A task that was held back may have joined another route, whose lane must then be read anew. */
  private skip(lane: Lane): void {
    const { change } = this.unit;
    const { routeKey } = lane.fetched.pop() as TaskRecord;
    const joined = routeKey === null ? undefined : change.routes.all.get(routeKey);
    if (!joined) return;
    Object.assign(this.laneOf(joined), { fetched: [], isComplete: false });
    this.refilled.add(joined);
  }

  /** Moves the route to its next task, or removes it if there is none. */
  private advance({ route, fetched, isComplete }: Lane): void {
    const next = fetched.at(-1);
    if (next) route.moveTo({ priority: next.priority, seq: next.seq });
    if (next || !isComplete) return;
    const { change, hasFlushed } = this.unit;
    change.routes.remove(route);
    const isUnwritten = change.writes.routes.delete(route) && !hasFlushed;
    if (!isUnwritten || !change.newRoutes.has(route)) this.emptied.push(route.key);
  }
}

/** Gives ready tasks to this hub's sidecars, in queue order across all the routes that have room. */
export async function claim(unit: UnitOfWork): Promise<void> {
  const { change } = unit;
  const slots = change.meta.paused || change.routes.all.size === 0 ? 0 : freeSlotsAtHub(change);
  if (slots > 0) await new Claim(unit).fill(slots);
}

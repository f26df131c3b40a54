// Ready tasks wait in lines within lines, so that a claim finds the next one without looking at the others:
//   a route holds the tasks with equal needs, which stay in the store;
//   a gate line holds routes that one gate holds back together, or has done so lately;
//   a kind holds the gate lines of the routes that differ only in their gates;
//   a pool holds the kinds that wait for the same slots.
import type { RunnerOffer } from '../../../shared/src/messages.js';
import { compareQueue, Line, type QueuePosition, Waiter } from './line.js';
import type { AgentRecord, Gate, TaskRecord } from './model.js';
import { type Needs, needsOf } from './needs.js';
import { KEY_GATE } from './terms.js';

export interface Pair {
  agent: AgentRecord;
  offer: RunnerOffer;
}

/** Where a kind's tasks go, slots aside. It holds until the fleet changes shape. */
export interface Plan {
  pairs: Pair[];
  /** With no pairs: those that only their circuit holds back. */
  behindCircuit: Pair[];
  /** Why no agent will do, worded when first asked for. */
  explanation?: string;
}

export interface Planned {
  readonly needs: Needs;
  plan?: { fleetShape: number; value: Plan };
}

export class Route extends Waiter {
  /** What the monitor last found on it. */
  tally?: { tasks: number; oldestSeq: number };

  /** No ready task of the route comes before `head`. */
  constructor(
    readonly key: string,
    readonly kind: Kind,
    readonly gates: Gate[] | undefined,
    head: QueuePosition,
  ) {
    super(head);
  }

  get needs(): Needs {
    return { ...this.kind.needs, gates: this.gates };
  }
}

export class GateLine extends Line<Route> {
  /** Each of its routes has `gate`. */
  constructor(
    readonly id: string,
    readonly gate: Gate | undefined,
  ) {
    super();
  }
}

export class Kind extends Line<GateLine> implements Planned {
  plan?: Planned['plan'];
  /** A tag that it needs, and that no present agent has. */
  missingTag?: string;
  private readonly linesById = new Map<string, GateLine>();

  /** `needs` has no gates. */
  constructor(
    readonly id: string,
    readonly needs: Needs,
  ) {
    super();
  }

  get routes(): Route[] {
    return this.members.flatMap((line) => line.members);
  }

  /** Puts one of its routes in the line at one of that route's gates. */
  lineUpAt(gate: Gate | undefined, route: Route): void {
    this.release(route);
    const id = gate ? `${gate.limit} ${gate.key}` : '';
    const line = this.linesById.get(id) ?? new GateLine(id, gate);
    if (!line.line) this.add(line);
    this.linesById.set(id, line);
    line.add(route);
  }

  release(route: Route): void {
    const line = route.line as GateLine | undefined;
    line?.remove(route);
    if (line?.members.length !== 0) return;
    this.remove(line);
    this.linesById.delete(line.id);
  }
}

export class Pool extends Line<Kind> {
  constructor(readonly id: string) {
    super();
  }
}

/** In the heap, beside the text of their needs. Measured, and rounded up. */
const ROUTE_BYTES = 250;
const GATE_BYTES = 200;
const KIND_BYTES = 1_700;
const SHARE_FOR_KEYS_AND_TAGS = 0.9;

function isKey(gate: Gate): boolean {
  return gate.key.startsWith(KEY_GATE);
}

function sizeOf({ gates = [] }: Route): number {
  return gates.reduce((sum, { key }) => sum + GATE_BYTES + 2 * key.length, ROUTE_BYTES);
}

function sizeOfKind({ id }: Kind): number {
  return KIND_BYTES + 4 * id.length;
}

/** The routes that may have ready tasks. */
export class Routes {
  readonly all = new Map<string, Route>();
  readonly kinds = new Map<string, Kind>();
  readonly pools = new Line<Pool>();
  /** About how much memory all this takes. */
  private bytes = 0;
  private readonly poolsById = new Map<string, Pool>();
  private readonly kindsByMissingTag = new Map<string, Set<Kind>>();
  /** The kinds that miss no tag, and those of them that `lineUp` has yet to place. */
  private readonly hopeful = new Set<Kind>();
  private unplaced = new Set<Kind>();
  private placedAtShape = -1;
  private readonly standIns = new WeakMap<Needs, Planned>();

  constructor(private readonly mostBytes: number) {}

  /** Keys and tags leave a little of the room, so that they cannot hold up tasks that have none. */
  hasRoomFor(task: TaskRecord): boolean {
    if (this.bytes < this.mostBytes * SHARE_FOR_KEYS_AND_TAGS) return true;
    const { key, needs } = needsOf(task);
    const isPlain = !needs.requires && !needs.gates?.some(isKey);
    return this.all.has(key) || (isPlain && this.bytes < this.mostBytes);
  }

  put(key: string, needs: Needs, head: QueuePosition): Route {
    const route = this.all.get(key) ?? this.add(key, needs, head);
    route.moveTo(head);
    return route;
  }

  admit(task: TaskRecord): Route {
    const { key, needs } = needsOf(task);
    const route = this.all.get(key);
    if (route && compareQueue(route.head, task) <= 0) return route;
    return this.put(key, needs, { priority: task.priority, seq: task.seq });
  }

  /** For a task whose route is not here, a stand-in that like tasks share. */
  kindOf(task: TaskRecord): Planned {
    const route = task.routeKey === null ? undefined : this.all.get(task.routeKey);
    if (route) return route.kind;
    const { needs } = needsOf(task);
    const standIn = this.standIns.get(needs) ?? { needs };
    this.standIns.set(needs, standIn);
    return standIn;
  }

  remove(route: Route): void {
    const { kind } = route;
    this.all.delete(route.key);
    kind.release(route);
    this.bytes -= sizeOf(route);
    if (kind.members.length > 0) return;
    this.bytes -= sizeOfKind(kind);
    this.kinds.delete(kind.id);
    this.hopeful.delete(kind);
    this.unplaced.delete(kind);
    this.assignPool(kind, undefined);
    if (kind.missingTag === undefined) return;
    const others = this.kindsByMissingTag.get(kind.missingTag) as Set<Kind>;
    others.delete(kind);
    if (others.size === 0) this.kindsByMissingTag.delete(kind.missingTag);
  }

  /**
   * Puts each kind in the pool that `poolIdOf` names, if it names one. A kind stays there until the fleet changes shape.
   * One that misses a tag is not looked at again until that is among `tags`.
   */
  lineUp(fleetShape: number, tags: ReadonlyMap<string, unknown>, poolIdOf: (kind: Kind) => string | undefined): void {
    if (fleetShape !== this.placedAtShape) {
      this.placedAtShape = fleetShape;
      for (const tag of tags.keys()) this.wake(tag);
      this.unplaced = new Set(this.hopeful);
    }
    for (const kind of this.unplaced) {
      const missingTag = kind.needs.requires?.find((tag) => !tags.has(tag));
      if (missingTag !== undefined) this.setAside(kind, missingTag);
      this.assignPool(kind, missingTag === undefined ? poolIdOf(kind) : undefined);
    }
    this.unplaced.clear();
  }

  private add(key: string, needs: Needs, head: QueuePosition): Route {
    const shared = { ...needs, gates: undefined };
    const id = JSON.stringify(shared);
    const route = new Route(key, this.kinds.get(id) ?? this.addKind(id, shared), needs.gates, head);
    // A batch's limit is likely to hold many routes back at once. A key seldom does.
    route.kind.lineUpAt(
      needs.gates?.find((gate) => !isKey(gate)),
      route,
    );
    this.all.set(key, route);
    this.bytes += sizeOf(route);
    return route;
  }

  private addKind(id: string, needs: Needs): Kind {
    const kind = new Kind(id, needs);
    this.kinds.set(id, kind);
    this.hopeful.add(kind);
    this.unplaced.add(kind);
    this.bytes += sizeOfKind(kind);
    return kind;
  }

  private setAside(kind: Kind, tag: string): void {
    kind.missingTag = tag;
    this.hopeful.delete(kind);
    this.kindsByMissingTag.set(tag, (this.kindsByMissingTag.get(tag) ?? new Set()).add(kind));
  }

  private wake(tag: string): void {
    for (const kind of this.kindsByMissingTag.get(tag) ?? []) {
      kind.missingTag = undefined;
      this.hopeful.add(kind);
    }
    this.kindsByMissingTag.delete(tag);
  }

  private assignPool(kind: Kind, id: string | undefined): void {
    const old = kind.line as Pool | undefined;
    if (old?.id === id) return;
    old?.remove(kind);
    if (old?.members.length === 0) {
      this.pools.remove(old);
      this.poolsById.delete(old.id);
    }
    if (id === undefined) return;
    const pool = this.poolsById.get(id) ?? new Pool(id);
    if (!pool.line) this.pools.add(pool);
    this.poolsById.set(id, pool);
    pool.add(kind);
  }
}

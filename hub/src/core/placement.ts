import type { Snapshot } from './change.js';
import type { Waiter } from './line.js';
import type { Kind, Pair, Route } from './routes.js';
import { freeSlots, isOverBudget, mayCostMoney, planOf, rosterOf } from './routing.js';

export interface Placement extends Pair {
  route: Route;
  /** How many of the route's tasks this hub could assign now, at most. */
  room: number;
}

export function freeSlotsAtHub(snapshot: Snapshot): number {
  let free = 0;
  for (const { session, open, slots } of rosterOf(snapshot).present) {
    if (session?.hubId === snapshot.hubId) free += Math.max(0, slots - open.length);
  }
  return free;
}

/** The bytes of the long specs that are on their way to this hub's sidecars. */
export function unconfirmedSpecBytes(snapshot: Snapshot): number {
  const attempts = rosterOf(snapshot).present.flatMap(({ session, open }) =>
    session?.hubId === snapshot.hubId ? open : [],
  );
  return attempts.reduce((sum, { startedAt, specBytes = 0 }) => sum + (startedAt === undefined ? specBytes : 0), 0);
}

/** It holds all that `leastLoaded` depends on, so the kinds of a pool have room, or lack it, together. */
function poolIdOf(snapshot: Snapshot, kind: Kind): string | undefined {
  const { pairs } = planOf(snapshot, kind);
  if (pairs.length === 0) return undefined;
  const names = pairs.map(({ agent, offer }) => `${agent.name}/${offer.name}`);
  return [kind.needs.suspect, mayCostMoney(kind.needs), ...names].join();
}

/** Of this hub's own agents, with the free slots of them all. */
function leastLoaded(snapshot: Snapshot, kind: Kind): { best: Pair; room: number } | undefined {
  if (isOverBudget(snapshot, kind.needs)) return undefined;
  const load = ({ agent }: Pair): number => agent.open.length / agent.slots;
  let best: Pair | undefined;
  let room = 0;
  for (const pair of planOf(snapshot, kind).pairs) {
    const free = pair.agent.session?.hubId === snapshot.hubId ? freeSlots(pair, kind.needs) : 0;
    if (free <= 0) continue;
    room += free;
    if (!best || load(pair) < load(best)) best = pair;
  }
  return best && { best, room };
}

/** One claim's way through the routes, in queue order. A claim only uses room up, so what has none is passed over. */
export class Placer {
  private readonly passedOver: Waiter[] = [];

  constructor(private readonly snapshot: Snapshot) {}

  /** The first route whose next task this hub can assign now, and the agent for it. */
  next(): Placement | undefined {
    const { snapshot } = this;
    const { routes, fleet, meta } = snapshot;
    routes.lineUp(meta.fleetShape, rosterOf(snapshot).byTag, (kind) => poolIdOf(snapshot, kind));
    for (let pool = routes.pools.first; pool; pool = routes.pools.first) {
      const kind = pool.first as Kind;
      const route = kind.first as Route;
      if (fleet.fullGate(kind.needs.gates)) this.passOver(kind);
      else if (route.keyGate && fleet.roomAt(route.keyGate) <= 0) this.passOver(route);
      else {
        const slots = leastLoaded(snapshot, kind);
        if (slots) return this.within(route, slots.best, slots.room);
        this.passOver(pool);
      }
    }
    return undefined;
  }

  passOver(waiter: Waiter): void {
    waiter.setPassedOver(true);
    this.passedOver.push(waiter);
  }

  /** Puts back all that was passed over. */
  end(): void {
    for (const waiter of this.passedOver.splice(0)) waiter.setPassedOver(false);
  }

  private within(route: Route, { agent, offer }: Pair, slots: number): Placement {
    const { fleet } = this.snapshot;
    const room = (route.needs.gates ?? []).reduce((least, gate) => Math.min(least, fleet.roomAt(gate)), slots);
    return { agent, offer, route, room };
  }
}

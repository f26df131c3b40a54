import type { Snapshot } from './change.js';
import type { Waiter } from './line.js';
import type { AgentRecord } from './model.js';
import { pairKey } from './needs.js';
import type { GateLine, Kind, Pair, Route } from './routes.js';
import { freeSlots, isOverBudget, mayCostMoney, planOf, rosterOf } from './routing.js';

const MIB = 1024 * 1024;
/**
 * Of long specs. Until its sidecar confirms an assignment, the hub may have to hold it in memory. Past a limit nothing
 * more is assigned there, not even a short task, which would take the slot of one that stands before it.
 */
const UNCONFIRMED_BYTES = { forAgent: 8 * MIB, forHub: 128 * MIB };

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

/** It holds all that the free slots depend on, so the kinds of a pool have room, or lack it, together. */
function poolIdOf(snapshot: Snapshot, kind: Kind): string | undefined {
  const { pairs } = planOf(snapshot, kind);
  if (pairs.length === 0) return undefined;
  const names = pairs.map(({ agent, offer }) => pairKey(agent.name, offer.name));
  return [kind.needs.suspect, mayCostMoney(kind.needs), ...names].join();
}

/** One claim's way through the routes, in queue order. A claim only uses room up, so what has none is passed over. */
export class Placer {
  private readonly passedOver: Waiter[] = [];
  private readonly unconfirmed = new Map<AgentRecord, number>();
  private allUnconfirmed = 0;

  constructor(private readonly snapshot: Snapshot) {
    for (const agent of rosterOf(snapshot).present) {
      if (agent.session?.hubId !== snapshot.hubId) continue;
      for (const { specBytes, startedAt } of agent.open) {
        if (specBytes && startedAt === undefined) this.noteUnconfirmed(agent, specBytes);
      }
    }
  }

  /** The first route whose next task this hub can assign now, and the agent for it. */
  next(): Placement | undefined {
    const { snapshot } = this;
    const { routes, fleet, meta } = snapshot;
    if (this.allUnconfirmed >= UNCONFIRMED_BYTES.forHub) return undefined;
    routes.lineUp(meta.fleetShape, rosterOf(snapshot).byTag, (kind) => poolIdOf(snapshot, kind));
    for (let pool = routes.pools.first; pool; pool = routes.pools.first) {
      const kind = pool.first as Kind;
      const line = kind.first as GateLine;
      const route = line.first as Route;
      const fullGate = fleet.fullGate(route.gates);
      if (line.gate && fleet.roomAt(line.gate) <= 0) this.passOver(line);
      else if (fullGate) kind.lineUpAt(fullGate, route);
      else {
        const placement = this.place(route);
        if (placement) return placement;
        this.passOver(pool);
      }
    }
    return undefined;
  }

  noteUnconfirmed(agent: AgentRecord, specBytes: number): void {
    this.unconfirmed.set(agent, (this.unconfirmed.get(agent) ?? 0) + specBytes);
    this.allUnconfirmed += specBytes;
  }

  /** Puts back all that was passed over. */
  end(): void {
    for (const waiter of this.passedOver.splice(0)) waiter.setPassedOver(false);
  }

  private passOver(waiter: Waiter): void {
    waiter.setPassedOver(true);
    this.passedOver.push(waiter);
  }

  private takesMore(agent: AgentRecord): boolean {
    const isOwn = agent.session?.hubId === this.snapshot.hubId;
    return isOwn && (this.unconfirmed.get(agent) ?? 0) < UNCONFIRMED_BYTES.forAgent;
  }

  /** On the least loaded of this hub's own agents. */
  private place(route: Route): Placement | undefined {
    const { snapshot } = this;
    const { kind, gates = [] } = route;
    if (isOverBudget(snapshot, kind.needs)) return undefined;
    const load = ({ agent }: Pair): number => agent.open.length / agent.slots;
    let best: Pair | undefined;
    let room = 0;
    for (const pair of planOf(snapshot, kind).pairs) {
      const free = this.takesMore(pair.agent) ? freeSlots(pair, kind.needs) : 0;
      if (free <= 0) continue;
      room += free;
      if (!best || load(pair) < load(best)) best = pair;
    }
    for (const gate of gates) room = Math.min(room, snapshot.fleet.roomAt(gate));
    return best && { agent: best.agent, offer: best.offer, route, room };
  }
}

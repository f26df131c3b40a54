// The network between one machine and the hubs. A connection keeps its order, as TCP does.
import type { Gateway } from '../../../hub/src/gateway/gateway.js';
import type { Session } from '../../../hub/src/gateway/session.js';
import type { Socket, SocketEvents } from '../../../sidecar/src/link/dial.js';
import type { Stage } from './stage.js';
import type { Life } from './timeline.js';

type Weather = 'partition' | 'slow' | 'echo' | 'lossy';
type Side = 'hub' | 'sidecar';

/** A live connection never loses a message, but these have a timer or a resend behind them all the same. */
const EXPENDABLE = new Set(['task_assign', 'task_result', 'result_ack', 'log_ack']);

export interface Listener {
  name: string;
  life: Life;
  gateway: Gateway;
}

/** One direction of a connection, named for the side that it leads to. */
interface Lane {
  life: Life;
  lastAt: number;
  /** Raised to lose all that is in flight. */
  epoch: number;
  isBroken: boolean;
  closed(): void;
}

type Connection = Record<Side, Lane>;

export class Link {
  private readonly connections = new Set<Connection>();
  private readonly until: Record<Weather, number> = { partition: 0, slow: 0, echo: 0, lossy: 0 };

  constructor(
    private readonly stage: Stage,
    private readonly agent: string,
  ) {}

  bring(weather: Weather, forMs: number): void {
    this.until[weather] = Math.max(this.until[weather], this.stage.timeline.now + forMs);
  }

  get isPartitioned(): boolean {
    return this.stage.timeline.now < this.until.partition;
  }

  /** Breaks each connection and loses what was in flight. A side that is not told is left half open. */
  cut(told: Side | 'both' | 'neither', onlyOf?: Life): void {
    for (const connection of this.connections) {
      if (onlyOf && connection.hub.life !== onlyOf && connection.sidecar.life !== onlyOf) continue;
      this.connections.delete(connection);
      for (const side of ['hub', 'sidecar'] as const) {
        const lane = connection[side];
        lane.epoch++;
        if (told === side || told === 'both') this.carry(lane, lane.closed);
        lane.isBroken = true;
      }
    }
  }

  dial(life: Life, listener: Listener | undefined, events: SocketEvents): Socket {
    const laneTo = (to: Life, closed: () => void): Lane => ({ life: to, lastAt: 0, epoch: 0, isBroken: false, closed });
    const down = laneTo(life, () => events.closed({ message: 'the connection is closed' }));
    if (!listener) {
      this.carry(down, down.closed);
      return { send: () => {}, close: () => {} };
    }
    let session: Session | undefined;
    const up = laneTo(listener.life, () => session?.closed());
    const connection = { hub: up, sidecar: down };
    this.connections.add(connection);
    const hangUp = (lane: Lane, graceful: boolean): void => {
      this.connections.delete(connection);
      if (lane.isBroken) return;
      if (!graceful && this.stage.chance.oneIn(2)) lane.epoch++;
      this.carry(lane, lane.closed);
      lane.isBroken = true;
    };
    const pong = (): void => {
      events.heard();
      this.carry(up, () => session?.heard());
    };
    const socket = {
      unsentBytes: 0,
      send: (frame: string): void => {
        this.stage.oracle.hubSaid(this.agent, frame);
        this.send(down, `${listener.name} > ${this.agent}`, frame, events.frame);
      },
      ping: () => this.carry(down, pong),
      pause: () => {},
      resume: () => {},
      close: () => hangUp(down, true),
      destroy: () => hangUp(down, false),
    };
    this.carry(up, () => {
      this.carry(down, events.opened);
      session = listener.gateway.accept(socket, async () => true);
    });
    return {
      send: (frame) => this.send(up, `${this.agent} > ${listener.name}`, frame, (text) => session?.receive(text)),
      close: (graceful) => hangUp(up, graceful),
    };
  }

  private is(weather: Weather): boolean {
    return this.stage.timeline.now < this.until[weather];
  }

  private send(lane: Lane, way: string, whole: string, receive: (frame: string) => void): void {
    const { chance, timeline, tell } = this.stage;
    const frame = this.is('lossy') ? this.thinOut(whole) : whole;
    const deliver = (): void =>
      this.carry(lane, () => {
        tell(way, frame);
        receive(frame);
      });
    deliver();
    if (!this.is('echo')) return;
    // An `agent_update` states the present, so one that is repeated after its successor would be a lie.
    if (frame.includes('"agent_update"') || chance.oneIn(2)) deliver();
    else timeline.after(chance.below(15_000), deliver);
  }

  private thinOut(frame: string): string {
    const messages: { type: string }[] = [JSON.parse(frame)].flat();
    return JSON.stringify(messages.filter(({ type }) => !EXPENDABLE.has(type) || this.stage.chance.oneIn(3)));
  }

  private carry(lane: Lane, arrive: () => void): void {
    if (lane.isBroken) return;
    const { chance, timeline } = this.stage;
    const { epoch } = lane;
    const leavesAt = Math.max(timeline.now, this.until.partition);
    lane.lastAt = Math.max(lane.lastAt, leavesAt + 1 + chance.below(this.is('slow') ? 8_000 : 6));
    timeline.at(lane.lastAt, () => lane.epoch === epoch && lane.life.enter(arrive));
  }
}

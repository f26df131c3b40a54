import { randomUUID } from 'node:crypto';
import { type Clock, every, type Timer } from '../../../shared/src/clock.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import type { RuleSettings } from '../core/model.js';
import type { Outgoing } from '../core/outgoing.js';
import { MemoryBudget } from '../memory/budget.js';
import type { Sidecars } from '../scheduling/sidecars.js';
import type { HeldSession, Store } from '../store/store.js';
import { Session, type SessionHost, type SidecarSocket } from './session.js';

/** For all sockets together. Large frames wait as bytes, outside the heap. */
const UNSENT_BYTES = 256 * 1024 * 1024;

/** This hub's sidecar sessions, and the one timer that pings them all. */
export class Gateway implements Sidecars {
  private readonly sessions = new Map<string, Session>();
  private readonly newestByAgent = new Map<string, Session>();
  private readonly backedUp = new Map<Session, number>();
  private unsentBytes = 0;
  private readonly host: SessionHost;
  private readonly heartbeat: Timer;
  private isStopped = false;
  private onEmpty: (() => void) | undefined;

  constructor(
    store: Store,
    settings: RuleSettings,
    clock: Clock,
    logger: Logger,
    memory: Pick<SessionHost, 'budget' | 'fleetBytes'> = { budget: new MemoryBudget(clock), fleetBytes: async () => 0 },
  ) {
    this.host = {
      ...memory,
      backedUp: (session) => this.limitUnsent(session),
      store: store.sessions,
      heartbeatMs: settings.heartbeat_interval,
      logger,
      opened: (session) => {
        this.newestByAgent.get(session.agent)?.drop('it connected again');
        this.newestByAgent.set(session.agent, session);
      },
      ended: (session) => {
        this.sessions.delete(session.id);
        this.countUnsent(session);
        if (this.newestByAgent.get(session.agent) === session) this.newestByAgent.delete(session.agent);
        if (this.sessions.size === 0) this.onEmpty?.();
      },
    };
    this.heartbeat = every(clock, settings.heartbeat_interval, () => {
      for (const session of this.sessions.values()) session.tick();
    });
  }

  get size(): number {
    return this.sessions.size;
  }

  accept(socket: SidecarSocket, mayUseName: (name: string) => Promise<boolean>): Session {
    const session = new Session(randomUUID(), socket, mayUseName, this.host);
    this.sessions.set(session.id, session);
    if (this.isStopped) session.close();
    return session;
  }

  held(): HeldSession[] {
    return [...this.sessions.values()].map(({ id, agent, opened }) => ({ id, agent, opened }));
  }

  deliver(sessionId: string, messages: readonly Outgoing[]): void {
    this.sessions.get(sessionId)?.send(messages);
  }

  dismiss(sessionId: string): void {
    this.sessions.get(sessionId)?.drop('the store no longer counts its session');
  }

  /** Closes every socket, and resolves once all that they had said is stored. */
  async stop(): Promise<void> {
    this.isStopped = true;
    this.heartbeat.cancel();
    if (this.sessions.size === 0) return;
    await new Promise<void>((resolve) => {
      this.onEmpty = resolve;
      for (const session of this.sessions.values()) session.close();
    });
  }

  private countUnsent(session: Session): void {
    const { unsentBytes } = session;
    this.unsentBytes += unsentBytes - (this.backedUp.get(session) ?? 0);
    if (unsentBytes > 0) this.backedUp.set(session, unsentBytes);
    else this.backedUp.delete(session);
  }

  /** Past the limit, the sidecar that is furthest behind is dropped. */
  private limitUnsent(session: Session): void {
    this.countUnsent(session);
    if (this.unsentBytes <= UNSENT_BYTES) return;
    // The others' counts are from when they were last sent to.
    for (const each of this.backedUp.keys()) this.countUnsent(each);
    if (this.unsentBytes <= UNSENT_BYTES) return;
    const [furthest] = [...this.backedUp].reduce((most, each) => (each[1] > most[1] ? each : most));
    furthest.drop('it does not read');
    this.countUnsent(furthest);
  }
}

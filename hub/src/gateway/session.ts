// One sidecar's connection: hello → welcome → state_report → work. What it says goes to the store in order, one
// group at a time. On any fault the socket closes, and the sidecar's reconnect puts everything right.

import { packFrames } from '../../../shared/src/frames.js';
import { MISSED_HEARTBEATS, PROTOCOL_VERSION, type SidecarMessage } from '../../../shared/src/messages.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import { encodeOutgoing, type Outgoing } from '../core/outgoing.js';
import type { MemoryBudget } from '../memory/budget.js';
import { StoreUnavailable } from '../store/db/sql.js';
import type { HeldSession, SessionMessage, SessionStore } from '../store/store.js';
import { inCommits } from './frame-weight.js';
import { Inbox } from './inbox.js';

/** The hub keeps each sidecar's description in memory. One longer than the ordinary needs room in the fleet. */
const DESCRIPTION = { ordinaryLength: 4_096, fleetBytes: 16 * 1024 * 1024 };
const FLEET_TOO_LARGE =
  'The fleet is past the limit of what the hub holds. Remove offline sidecars, or give this one fewer tags and runners';
const HANDSHAKE_SILENCE_MS = 30_000;
/** A sidecar itself gives up on its report after half of this. */
const OPEN_REPORT_MS = 120_000;

export interface SidecarSocket {
  readonly unsentBytes: number;
  send(frame: string): void;
  ping(): void;
  pause(): void;
  resume(): void;
  /** Closes after what was sent has left. */
  close(): void;
  destroy(): void;
}

export interface SessionHost {
  store: SessionStore;
  heartbeatMs: number;
  logger: Logger;
  budget: MemoryBudget;
  /** Of all sidecars' records, as stored. */
  fleetBytes(): Promise<number>;
  /** Its socket has frames that have not left. */
  backedUp(session: Session): void;
  opened(session: Session): void;
  ended(session: Session): void;
}

export class Session implements HeldSession {
  /** Empty until its `hello`. */
  agent = '';
  opened = false;
  private readonly inbox: Inbox;
  private hasReported = false;
  private silentTicks = 0;
  private wordlessTicks = 0;
  private openReportTicks = 0;
  private isPumping = false;
  private isClosed = false;

  constructor(
    readonly id: string,
    private readonly socket: SidecarSocket,
    private readonly mayUseName: (name: string) => Promise<boolean>,
    private readonly host: SessionHost,
  ) {
    this.inbox = new Inbox(host.budget.forSocket(), {
      heldBack: (isHeldBack) => (isHeldBack ? socket.pause() : socket.resume()),
      filled: () => void this.pump(),
      invalid: (reason) => this.refuse('invalid_message', reason),
      stalled: () => this.drop('it sent too slowly while other sidecars waited for the memory that it held'),
    });
  }

  get unsentBytes(): number {
    return this.isClosed ? 0 : this.socket.unsentBytes;
  }

  heard(): void {
    this.silentTicks = 0;
  }

  /** Bytes have come of a frame that may not be whole yet. */
  arrived(bytes: number): void {
    this.heard();
    this.inbox.arrived(bytes);
  }

  receive(frame: string | Buffer): void {
    if (this.isClosed) return;
    this.heard();
    this.wordlessTicks = 0;
    this.inbox.add(typeof frame === 'string' ? Buffer.from(frame) : frame);
  }

  send(messages: readonly Outgoing[]): void {
    if (this.isClosed) return;
    const { report } = this.inbox;
    for (const frame of packFrames(messages.map((each) => encodeOutgoing(report.amend(each))))) this.socket.send(frame);
    if (this.socket.unsentBytes > 0) this.host.backedUp(this);
  }

  /** Silence is counted in ticks, not in time, so a hub that stalled does not blame its agents. */
  tick(): void {
    if (this.isClosed) return;
    this.openReportTicks = this.inbox.report.weight > 0 ? this.openReportTicks + 1 : 0;
    if ((this.openReportTicks - 1) * this.host.heartbeatMs >= OPEN_REPORT_MS)
      this.drop('it did not finish its state_report');
    else if (this.inbox.isHeldBack) this.socket.ping();
    else if (++this.silentTicks >= MISSED_HEARTBEATS) this.drop('it missed three heartbeats');
    else if (!this.hasReported && this.wordlessTicks++ * this.host.heartbeatMs >= HANDSHAKE_SILENCE_MS) {
      this.refuse('invalid_message', 'Send hello, and then state_report');
    } else this.socket.ping();
  }

  refuse(code: string, message: string): void {
    if (this.isClosed) return;
    this.host.logger.warn({ agent: this.agent, code, reason: message }, 'refused a sidecar');
    this.send([{ type: 'error', code, message }]);
    this.close();
  }

  drop(reason: string): void {
    if (this.isClosed) return;
    this.host.logger.warn({ agent: this.agent, reason }, 'dropped a sidecar');
    this.socket.destroy();
    this.closed();
  }

  close(): void {
    if (this.isClosed) return;
    this.socket.close();
    this.closed();
  }

  /** The socket is gone. What it had already said is still stored. */
  closed(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.inbox.close();
    void this.pump();
  }

  private async pump(): Promise<void> {
    if (this.isPumping) return;
    this.isPumping = true;
    // The frames of one read arrive back to back, and should share a commit.
    await Promise.resolve();
    try {
      while (this.inbox.isReady) {
        await this.store(this.inbox.take());
        this.inbox.stored();
      }
    } catch (error) {
      if (!(error instanceof StoreUnavailable))
        this.host.logger.error({ err: error, agent: this.agent }, 'a session failed');
      this.abort('store_unavailable', 'The hub could not store that; connect again');
    }
    if (!this.isClosed) {
      this.isPumping = false;
      return;
    }
    this.inbox.release();
    // If this fails, the next sweep finds that the session is no longer held.
    if (this.agent) await this.host.store.close(this).catch(() => undefined);
    this.host.ended(this);
  }

  private async store(messages: readonly SidecarMessage[]): Promise<void> {
    if (!this.opened && !(await this.greet(messages[0] as SidecarMessage))) return;
    const said: SessionMessage[] = [];
    let complaint: SidecarMessage | undefined;
    for (const message of messages) {
      if (message.type === 'error') complaint = message;
      else if (message.type !== 'hello') said.push(message);
      if (message.type === 'state_report') this.hasReported = true;
    }
    if (complaint) this.host.logger.warn({ agent: this.agent, ...complaint }, 'a sidecar complains');
    const update = said.findLast((message) => message.type === 'agent_update' && message.runners);
    if (update && !(await this.fitsInFleet(update))) {
      // Its results still count, and a sidecar that is turned away could not deliver them.
      for (const message of said) if (message.type === 'agent_update') message.runners = undefined;
      this.host.logger.warn({ agent: this.agent }, "the fleet has no room for a sidecar's new runners");
    }
    for (const group of inCommits(said)) {
      if (await this.host.store.receive(this, group)) continue;
      this.inbox.take();
      return this.drop('a newer session has taken its place');
    }
  }

  private async fitsInFleet(description: SidecarMessage): Promise<boolean> {
    const isOrdinary = JSON.stringify(description).length <= DESCRIPTION.ordinaryLength;
    return isOrdinary || (await this.host.fleetBytes()) < DESCRIPTION.fleetBytes;
  }

  private async greet(hello: SidecarMessage): Promise<boolean> {
    if (hello.type !== 'hello') return this.abort('invalid_message', 'The first message must be hello');
    const { name, protocol } = hello;
    if (protocol !== PROTOCOL_VERSION) {
      return this.abort('unsupported_protocol', `This hub speaks protocol ${PROTOCOL_VERSION}, not ${protocol}`);
    }
    if (!(await this.mayUseName(name))) return this.abort('forbidden', `This token may not act as the sidecar ${name}`);
    if (!(await this.fitsInFleet(hello))) return this.abort('fleet_too_large', FLEET_TOO_LARGE);
    if (this.isClosed) return this.abort('invalid_message', 'The socket closed during hello');
    this.agent = name;
    const greeting = await this.host.store.open(this, hello);
    if (greeting === 'fleet_too_large') return this.abort(greeting, FLEET_TOO_LARGE);
    if (greeting === 'name_in_use') {
      return this.abort(greeting, `Another sidecar is online as ${name}; give this one its own name`);
    }
    this.opened = true;
    this.host.opened(this);
    this.send([{ type: 'welcome', protocol, heartbeat_interval_ms: this.host.heartbeatMs }]);
    return true;
  }

  private abort(code: string, message: string): false {
    this.inbox.take();
    this.refuse(code, message);
    return false;
  }
}

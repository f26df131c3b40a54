// One sidecar's connection: hello → welcome → state_report → work. What it says goes to the store in order, one
// group at a time. On any fault the socket closes, and the sidecar's reconnect puts everything right.
import { decodeFrame, packFrames } from '../../../shared/src/frames.js';
import {
  MISSED_HEARTBEATS,
  PROTOCOL_VERSION,
  type ReportEntry,
  SIDECAR_MESSAGES,
  type SidecarMessage,
} from '../../../shared/src/messages.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import { encodeOutgoing, type Outgoing } from '../core/outgoing.js';
import { StoreUnavailable } from '../store/db/sql.js';
import type { HeldSession, SessionMessage, SessionStore } from '../store/store.js';

const MIB = 1024 * 1024;
/** Past this much unstored input the socket is no longer read, which slows its sender. */
const INBOX_LENGTH = 4 * MIB;
const UNSENT_BYTES = 256 * MIB;
const REPORT_LENGTH = 256 * MIB;
const REPORT_ENTRIES = 50_000;
const HANDSHAKE_SILENCE_MS = 30_000;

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
  opened(session: Session): void;
  ended(session: Session): void;
}

export class Session implements HeldSession {
  /** Empty until its `hello`. */
  agent = '';
  opened = false;
  private inbox: SidecarMessage[] = [];
  private inboxLength = 0;
  private report: ReportEntry[] = [];
  private reportLength = 0;
  private hasReported = false;
  private silentTicks = 0;
  private wordlessTicks = 0;
  private isPumping = false;
  private isClosed = false;

  constructor(
    readonly id: string,
    private readonly socket: SidecarSocket,
    private readonly mayUseName: (name: string) => Promise<boolean>,
    private readonly host: SessionHost,
  ) {}

  heard(): void {
    this.silentTicks = 0;
  }

  receive(frame: string): void {
    if (this.isClosed) return;
    this.heard();
    this.wordlessTicks = 0;
    const { messages, error } = decodeFrame(SIDECAR_MESSAGES, frame);
    for (const message of messages) this.inbox.push(message);
    if (messages.length > 0) this.inboxLength += frame.length;
    if (messages.some((message) => message.type === 'state_report')) this.reportLength += frame.length;
    if (this.inboxLength > INBOX_LENGTH) this.socket.pause();
    if (error) this.refuse('invalid_message', error);
    else void this.pump();
  }

  send(messages: readonly Outgoing[]): void {
    if (this.isClosed) return;
    if (this.socket.unsentBytes > UNSENT_BYTES) this.drop('it does not read');
    else for (const frame of packFrames(messages.map(encodeOutgoing))) this.socket.send(frame);
  }

  /** Silence is counted in ticks, not in time, so a hub that stalled does not blame its agents. */
  tick(): void {
    if (this.isClosed) return;
    const isHeldBack = this.inboxLength > INBOX_LENGTH;
    if (!isHeldBack && ++this.silentTicks >= MISSED_HEARTBEATS) this.drop('it missed three heartbeats');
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
    void this.pump();
  }

  private async pump(): Promise<void> {
    if (this.isPumping) return;
    this.isPumping = true;
    // The frames of one read arrive back to back, and should share a commit.
    await Promise.resolve();
    try {
      while (this.inbox.length > 0) await this.storeInbox();
    } catch (error) {
      if (!(error instanceof StoreUnavailable))
        this.host.logger.error({ err: error, agent: this.agent }, 'a session failed');
      this.abort('store_unavailable', 'The hub could not store that; connect again');
    }
    if (!this.isClosed) {
      this.isPumping = false;
      return;
    }
    // If this fails, the next sweep finds that the session is no longer held.
    if (this.agent) await this.host.store.close(this).catch(() => undefined);
    this.host.ended(this);
  }

  private async storeInbox(): Promise<void> {
    const messages = this.inbox;
    if (this.inboxLength > INBOX_LENGTH) this.socket.resume();
    this.inbox = [];
    this.inboxLength = 0;
    if (!this.opened && !(await this.greet(messages[0] as SidecarMessage))) return;
    const said: SessionMessage[] = [];
    for (const message of messages) {
      if (message.type === 'state_report') this.joinReport(message, said);
      else if (message.type === 'error')
        this.host.logger.warn({ agent: this.agent, ...message }, 'a sidecar complains');
      else if (message.type !== 'hello') said.push(message);
    }
    if (said.length > 0 && !(await this.host.store.receive(this, said))) {
      this.inbox = [];
      this.drop('a newer session has taken its place');
    }
  }

  private joinReport({ attempts, more }: SidecarMessage<'state_report'>, said: SessionMessage[]): void {
    this.report = this.report.concat(attempts);
    if (this.report.length > REPORT_ENTRIES || this.reportLength > REPORT_LENGTH) {
      this.abort('invalid_message', 'The state_report is too large');
    } else if (!more) {
      said.push({ type: 'state_report', attempts: this.report });
      this.report = [];
      this.reportLength = 0;
      this.hasReported = true;
    }
  }

  private async greet(hello: SidecarMessage): Promise<boolean> {
    if (hello.type !== 'hello') return this.abort('invalid_message', 'The first message must be hello');
    const { name, protocol } = hello;
    if (protocol !== PROTOCOL_VERSION) {
      return this.abort('unsupported_protocol', `This hub speaks protocol ${PROTOCOL_VERSION}, not ${protocol}`);
    }
    if (!(await this.mayUseName(name))) return this.abort('forbidden', `This token may not act as the sidecar ${name}`);
    if (this.isClosed) return this.abort('invalid_message', 'The socket closed during hello');
    this.agent = name;
    if (!(await this.host.store.open(this, hello))) {
      return this.abort('name_in_use', `Another sidecar is online as ${name}; give this one its own name`);
    }
    this.opened = true;
    this.host.opened(this);
    this.send([{ type: 'welcome', protocol, heartbeat_interval_ms: this.host.heartbeatMs }]);
    return true;
  }

  private abort(code: string, message: string): false {
    this.inbox = [];
    this.refuse(code, message);
    return false;
  }
}

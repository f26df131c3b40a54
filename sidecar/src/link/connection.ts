import { backoffMs } from '../../../shared/src/backoff.js';
import type { Clock, Timer } from '../../../shared/src/clock.js';
import { formatDuration } from '../../../shared/src/duration.js';
import { decodeFrame, packFrames } from '../../../shared/src/frames.js';
import {
  HUB_MESSAGES,
  type HubMessage,
  MISSED_HEARTBEATS,
  PROTOCOL_VERSION,
  type SidecarMessage,
} from '../../../shared/src/messages.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import type { Dial, Socket, SocketFault } from './dial.js';

export interface ConnectionOptions {
  addresses: readonly string[];
  dial: Dial;
  clock: Clock;
  /** From 0 up to 1, for jitter. */
  random(): number;
  logger: Logger;
}

export interface ConnectionEvents {
  opened(): void;
  received(messages: readonly HubMessage[]): void;
  lost(): void;
  /** The hub turned away a sidecar that had never been connected. */
  refused(error: UserError): void;
}

const SHORTEST_WAIT_MS = 100;
const LONGEST_WAIT_MS = 5_000;
/** Short at first, so that a dead address does not keep us from a live one for long. */
const FIRST_DIAL_MS = 5_000;
const HANDSHAKE_MS = 15_000;

const NEW_TOKEN = 'Make one with "muster token create", and set "token" or "token_file"';
const FINAL_REFUSALS = new Map([
  ['unauthorized', NEW_TOKEN],
  ['forbidden', 'Use a token with the role agent that may be used with this name'],
  ['unsupported_protocol', 'Upgrade the older of the two'],
]);

/** Keeps one socket to the hub open for ever: dials each address in turn, backs off, and drops a silent link. */
export class Connection {
  private socket?: Socket;
  private index = 0;
  private failures = 0;
  private everEstablished = false;
  private closed = false;
  private heardAt = 0;
  private silenceLimitMs = 0;
  private timer?: Timer;
  private readonly lastComplaints = new Map<string, string>();

  constructor(
    private readonly options: ConnectionOptions,
    private readonly events: ConnectionEvents,
  ) {}

  get address(): string {
    return this.options.addresses[this.index] as string;
  }

  private get round(): number {
    return Math.floor(this.failures / this.options.addresses.length);
  }

  open(): void {
    let socket: Socket;
    const ifCurrent =
      <T = void>(handle: (value: T) => void) =>
      (value: T): void => {
        if (this.socket !== socket) return;
        this.heardAt = this.options.clock.monotonic();
        handle(value);
      };
    try {
      socket = this.options.dial(this.address, {
        opened: ifCurrent(() => {
          this.expectTraffic(HANDSHAKE_MS);
          this.events.opened();
        }),
        frame: ifCurrent((text: string) => this.receive(text)),
        heard: ifCurrent(() => {}),
        closed: ifCurrent((fault: SocketFault) => this.onClosed(fault)),
      });
    } catch (error) {
      // A token file may be away for a moment while it is replaced.
      this.drop(messageOf(error));
      return;
    }
    this.socket = socket;
    this.expectTraffic(this.round === 0 ? FIRST_DIAL_MS : HANDSHAKE_MS);
  }

  send(message: SidecarMessage): void {
    this.socket?.send(JSON.stringify(message));
  }

  sendEncoded(messages: readonly string[]): void {
    for (const frame of packFrames(messages)) this.socket?.send(frame);
  }

  /** The hub has taken us on, so the next failure starts the backoff afresh. */
  established(): void {
    this.everEstablished = true;
    this.failures = 0;
    this.lastComplaints.clear();
  }

  /** Gives up this socket, and dials the next address. */
  drop(reason: string): void {
    const { addresses, clock, random, logger } = this.options;
    this.hangUp(false);
    // The same complaint every five seconds would bury the log.
    const level = this.lastComplaints.get(this.address) === reason ? 'debug' : 'warn';
    this.lastComplaints.set(this.address, reason);
    logger[level]({ hub: this.address, reason }, 'no link to the hub; trying again');
    const ceiling = backoffMs(this.round + 1, SHORTEST_WAIT_MS, LONGEST_WAIT_MS);
    this.failures++;
    this.index = (this.index + 1) % addresses.length;
    // Within a round the next address is tried at once.
    const waitMs = this.failures % addresses.length === 0 ? (ceiling * (1 + random())) / 2 : SHORTEST_WAIT_MS;
    this.timer = clock.after(waitMs, () => this.open());
    this.events.lost();
  }

  close(): void {
    this.closed = true;
    this.hangUp(true);
  }

  private hangUp(graceful: boolean): void {
    const { socket } = this;
    this.socket = undefined;
    this.timer?.cancel();
    socket?.close(graceful);
  }

  private onClosed({ message, status, detail }: SocketFault): void {
    if (status === 401) this.onRefusal('unauthorized', detail ?? 'the token is not valid');
    else if (status === 403) this.onRefusal('forbidden', 'the token is not allowed to run a sidecar');
    else this.drop(message);
  }

  private onRefusal(code: string, message: string): void {
    const fix = FINAL_REFUSALS.get(code);
    if (fix === undefined || this.everEstablished) {
      this.drop(`${code}: ${message}`);
      return;
    }
    this.close();
    this.events.refused(
      new UserError(`the hub at ${this.address} refused this sidecar: ${message.replace(/\.$/, '')}. ${fix}`),
    );
  }

  private receive(text: string): void {
    const { messages, error } = decodeFrame(HUB_MESSAGES, text);
    for (const message of messages) {
      if (message.type !== 'welcome') continue;
      if (message.protocol !== PROTOCOL_VERSION) {
        this.onRefusal('unsupported_protocol', `it speaks protocol ${message.protocol}, not ${PROTOCOL_VERSION}`);
        return;
      }
      this.expectTraffic(message.heartbeat_interval_ms * MISSED_HEARTBEATS);
    }
    const { socket } = this;
    this.events.received(messages);
    if (this.socket !== socket || this.closed) return;
    const refusal = messages.find((message) => message.type === 'error');
    if (refusal) this.onRefusal(refusal.code, refusal.message);
    else if (error !== undefined) {
      this.send({ type: 'error', code: 'invalid_message', message: error });
      // Messages after the bad one were lost, and reconciling is what mends that.
      this.drop(`the hub sent a malformed message: ${error}`);
    }
  }

  private expectTraffic(withinMs: number): void {
    this.silenceLimitMs = withinMs;
    this.heardAt = this.options.clock.monotonic();
    this.checkSilence(this.socket);
  }

  private checkSilence(socket: Socket | undefined): void {
    if (this.socket !== socket || !socket) return;
    const { clock } = this.options;
    this.timer?.cancel();
    const leftMs = this.heardAt + this.silenceLimitMs - clock.monotonic();
    if (leftMs <= 0) this.drop(`the hub was silent for ${formatDuration(this.silenceLimitMs)}`);
    // Deferred, so that what arrived while this process stalled is read first.
    else this.timer = clock.after(leftMs, () => clock.defer(() => this.checkSilence(socket)));
  }
}

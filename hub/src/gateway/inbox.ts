import { decodeFrame } from '../../../shared/src/frames.js';
import { SIDECAR_MESSAGES, type SidecarMessage } from '../../../shared/src/messages.js';
import { structureWeight, textWeight } from '../memory/json-weight.js';
import type { Share } from '../memory/share.js';
import { HEAVIEST_FRAME, ROW_WEIGHT, ROWS_PER_COMMIT, rowsOf } from './frame-weight.js';
import { JoinedReport, REPORT_ENTRIES } from './joined-report.js';
import { trimMessage } from './trim-message.js';

/** Past this much unstored input the socket is no longer read, which slows its sender. */
const FULL_WEIGHT = 8 * 1024 * 1024;

export interface InboxEvents {
  /** The socket must stop being read, or may be read again. */
  heldBack(isHeldBack: boolean): void;
  /** There are messages to `take`. */
  filled(): void;
  invalid(reason: string): void;
  /** Others wait for the memory that a half-sent frame or report holds. */
  stalled(): void;
}

/**
 * All that a sidecar has sent and the store does not have yet, within the socket's share of the memory budget.
 * A frame is weighed first, and parsed only once there is room for it.
 */
export class Inbox {
  readonly report = new JoinedReport();
  isHeldBack = false;
  private frames: { bytes: Buffer; weight: number }[] = [];
  private messages: SidecarMessage[] = [];
  private readonly weights = { arriving: 0, waiting: 0, storing: 0 };
  private rows = 0;
  private isAwaitingRoom = false;
  private isClosed = false;

  constructor(
    private readonly share: Share,
    private readonly events: InboxEvents,
  ) {}

  /** The rows that its messages will make need room too. */
  get isReady(): boolean {
    return this.messages.length > 0 && (!this.isAwaitingRoom || this.isClosed);
  }

  /** Bytes have come of frames that are not whole yet. A control frame takes its own back. */
  arrived(bytes: number): void {
    this.weights.arriving = Math.max(0, this.weights.arriving + bytes);
    this.share.peerMoved(bytes);
    this.admit();
  }

  add(bytes: Buffer): void {
    this.weights.arriving = 0;
    const weight = structureWeight(bytes) + textWeight(bytes);
    if (weight > HEAVIEST_FRAME) this.events.invalid('the frame has too many values for the hub to hold');
    else this.frames.push({ bytes, weight });
    this.admit();
  }

  /** Their room is kept until `stored`. */
  take(): SidecarMessage[] {
    const { messages, weights } = this;
    weights.storing = weights.waiting;
    weights.waiting = 0;
    this.messages = [];
    this.rows = 0;
    return messages;
  }

  stored(): void {
    this.weights.storing = 0;
    this.admit();
  }

  /** Drops the frames that are not parsed yet. The sidecar sends them again when it is back. */
  close(): void {
    this.isClosed = true;
    this.frames = [];
    this.share.peerDone();
    this.share.close();
  }

  release(): void {
    this.share.release();
  }

  private admit(): void {
    const { share, weights } = this;
    while (!this.isAwaitingRoom && !this.isClosed) {
      const [next] = this.frames;
      const needed = weights.arriving + weights.waiting + weights.storing + this.report.weight + (next?.weight ?? 0);
      if (!share.tryResize(needed)) this.awaitRoom(needed);
      else if (next) this.decode(this.frames.shift() as typeof next);
      else break;
    }
    if (this.isClosed) return;
    const unstored = weights.waiting + weights.storing;
    // One that read on from frame to frame would never give its room to those that wait.
    const isHeldBack = this.isAwaitingRoom || weights.waiting > FULL_WEIGHT || (unstored > 0 && share.isContended);
    if (isHeldBack || unstored > 0) share.peerDone();
    else share.awaitPeer(this.events.stalled);
    if (isHeldBack !== this.isHeldBack) {
      this.isHeldBack = isHeldBack;
      this.events.heldBack(isHeldBack);
    }
    if (this.isReady) this.events.filled();
  }

  private awaitRoom(bytes: number): void {
    this.isAwaitingRoom = true;
    const goOn = (): void => {
      this.isAwaitingRoom = false;
      this.admit();
    };
    // It is refused only once it is closed.
    this.share.resize(bytes).then(goOn, goOn);
  }

  private decode({ bytes, weight }: { bytes: Buffer; weight: number }): void {
    const { messages, error } = decodeFrame(SIDECAR_MESSAGES, bytes.toString());
    const rowsBefore = Math.min(this.rows, ROWS_PER_COMMIT);
    let isKept = false;
    for (const given of messages) {
      trimMessage(given, weight);
      const message = given.type === 'state_report' ? this.join(given, weight / messages.length) : given;
      if (this.isClosed) return;
      if (!message) continue;
      isKept = true;
      this.messages.push(message);
      this.rows += rowsOf(message);
    }
    if (isKept) this.weights.waiting += weight + (Math.min(this.rows, ROWS_PER_COMMIT) - rowsBefore) * ROW_WEIGHT;
    if (error) this.events.invalid(error);
  }

  /** The whole report, if this is its last piece. */
  private join(piece: SidecarMessage<'state_report'>, weight: number): SidecarMessage | undefined {
    const { report } = this;
    const before = report.weight;
    report.add(piece, weight);
    if (report.isTooLong) this.events.invalid(`The state_report is past the limit of ${REPORT_ENTRIES} attempts`);
    if (report.isTooLong || piece.more) return undefined;
    this.weights.waiting += before;
    return report.take();
  }
}

import type { Clock } from '../../../shared/src/clock.js';
import type { ReportEntry, SidecarMessage } from '../../../shared/src/messages.js';
import { attemptKey } from './attempt-key.js';
import type { Journal } from './journal.js';
import type { LogSpool } from './log-spool.js';

/** A result waits this long for its log to go out first. */
const LOG_HEAD_START_MS = 5_000;
const FIRST_RESEND_MS = 15_000;
const REPORT_PIECE_BYTES = 256 * 1024;

const encode = (message: SidecarMessage): string => JSON.stringify(message);

/** Cuts a `state_report` into pieces that each fit a frame. */
export function stateReport(entries: readonly ReportEntry[]): SidecarMessage<'state_report'>[] {
  const messages: SidecarMessage<'state_report'>[] = [];
  let attempts: ReportEntry[] = [];
  let bytes = 0;
  for (const entry of entries) {
    const size = Buffer.byteLength(JSON.stringify(entry));
    if (attempts.length > 0 && bytes + size > REPORT_PIECE_BYTES) {
      messages.push({ type: 'state_report', attempts, more: true });
      attempts = [];
      bytes = 0;
    }
    attempts.push(entry);
    bytes += size;
  }
  return [...messages, { type: 'state_report', attempts }];
}

/**
 * What one connection still has to send. It is emptied once in each turn of the event loop, into as few frames as
 * will do. Nothing in it need outlive the connection: the journal and the spool hold all that matters.
 */
export class Outbox {
  /** Results and logs wait until the hub has answered the `state_report`. */
  reconciled = false;
  private messages: SidecarMessage[] = [];
  /** When each became due. */
  private readonly results = new Map<string, number>();
  private readonly unacked = new Map<string, { resendAt: number; waitMs: number }>();

  constructor(
    private readonly journal: Journal,
    private readonly spool: LogSpool,
    private readonly clock: Clock,
  ) {
    spool.rewindAll();
  }

  post(message: SidecarMessage): void {
    this.messages.push(message);
  }

  postResult(key: string): void {
    if (!this.results.has(key)) this.results.set(key, this.clock.monotonic());
  }

  acknowledged(key: string): void {
    this.results.delete(key);
    this.unacked.delete(key);
  }

  /** Call it every few seconds: it resends what the hub seems to have missed. */
  tick(): void {
    if (!this.reconciled) return;
    const now = this.clock.monotonic();
    for (const [key, { resendAt }] of this.unacked) if (resendAt <= now) this.postResult(key);
    this.spool.tick();
  }

  /** The JSON of each message. */
  take(): string[] {
    const { messages } = this;
    this.messages = [];
    if (!this.reconciled) return messages.map(encode);
    const logs = this.spool.take();
    const results = this.takeResults();
    // A result implies its `wake_result`.
    const isImplied = (message: SidecarMessage): boolean =>
      message.type === 'wake_result' && message.status === 'success' && results.has(attemptKey(message));
    return [...messages.filter((message) => !isImplied(message)).map(encode), ...logs.map(encode), ...results.values()];
  }

  private takeResults(): Map<string, string> {
    const now = this.clock.monotonic();
    const taken = new Map<string, string>();
    for (const [key, dueSince] of this.results) {
      if (this.spool.hasUnsent(key) && now - dueSince < LOG_HEAD_START_MS) continue;
      this.results.delete(key);
      const entry = this.journal.entries.get(key);
      if (!entry?.report) continue;
      const { task_id, generation, report } = entry;
      taken.set(key, encode({ type: 'task_result', task_id, generation, ...report }));
      const waitMs = 2 * (this.unacked.get(key)?.waitMs ?? FIRST_RESEND_MS / 2);
      this.unacked.set(key, { resendAt: now + waitMs, waitMs });
    }
    return taken;
  }
}

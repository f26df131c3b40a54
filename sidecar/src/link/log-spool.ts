import { LIMITS } from '../../../shared/src/limits.js';
import type { AttemptRef, SidecarMessage } from '../../../shared/src/messages.js';
import type { LogStream } from '../../../shared/src/task.js';
import { BlockPool, LogBacklog } from './log-backlog.js';

type LogMessage = SidecarMessage<'task_log'>;

interface AttemptLog extends AttemptRef {
  backlog: LogBacklog;
  /** Taken from the backlog and not acknowledged. The first `sent` of them went out on this connection. */
  unacked: LogMessage[];
  sent: number;
  ticksWithoutAck: number;
  /** How much more may go out before its end. */
  allowance: number;
  ended: boolean;
}

/** For all attempts together. A little more than the hub keeps of one log, so that a log alone loses no more here. */
const SPOOL_BYTES = LIMITS.logBytes + 2 * 1024 * 1024;
/** No more than this is ever ahead of a pong or a `wake_result`. */
const WINDOW = 256 * 1024;
/** Past the hub's limit each chunk only pushes out an older one, so a flood is slowed until its last part is known. */
const ALLOWANCE_PER_TICK = 8 * 1024 * 1024;
const MESSAGE_OVERHEAD = 128;
const TICKS_UNTIL_RESEND = 3;
const TICKS_UNTIL_GIVING_UP = 24;

const weight = (messages: readonly LogMessage[]): number =>
  messages.reduce((sum, { text }) => sum + text.length + MESSAGE_OVERHEAD, 0);

/** Holds logs until the hub has stored them, in bounded memory, and lets them out no faster than it does. */
export class LogSpool {
  private readonly logs = new Map<string, AttemptLog>();
  /** Those with something to send, in the order of their turns. */
  private readonly waiting = new Set<AttemptLog>();
  private readonly pool = new BlockPool();
  private inFlight = 0;

  /** Whether all logs have ended and been stored. */
  get isEmpty(): boolean {
    return this.logs.size === 0;
  }

  add(key: string, { task_id, generation }: AttemptRef, stream: LogStream, text: string): void {
    let log = this.logs.get(key);
    if (!log) {
      const backlog = new LogBacklog(this.pool);
      log = {
        task_id,
        generation,
        backlog,
        unacked: [],
        sent: 0,
        ticksWithoutAck: 0,
        allowance: LIMITS.logBytes,
        ended: false,
      };
      this.logs.set(key, log);
    }
    this.waiting.add(log);
    for (let rest = text; rest; ) {
      rest = log.backlog.add(stream, rest);
      if (this.pool.lentBytes > SPOOL_BYTES) this.makeRoom();
    }
  }

  /** Nothing more will be added. Returns the log's last `seq`, if it has one. */
  end(key: string): number | undefined {
    const log = this.logs.get(key);
    if (!log) return undefined;
    log.ended = true;
    this.forgetIfStored(key, log);
    return log.backlog.lastSeq;
  }

  hasUnsent(key: string): boolean {
    const log = this.logs.get(key);
    return log !== undefined && this.waiting.has(log);
  }

  /** What may go out now. The logs take turns, so that a flood does not hold back a quiet task's lines. */
  take(): LogMessage[] {
    const messages: LogMessage[] = [];
    for (const log of this.waiting) {
      if (this.inFlight >= WINDOW) break;
      if (log.allowance <= 0 && !log.ended) continue;
      const { task_id, generation, unacked, backlog } = log;
      if (log.sent === unacked.length) {
        for (const piece of backlog.take()) unacked.push({ type: 'task_log', task_id, generation, ...piece });
      }
      const next = unacked.slice(log.sent);
      log.sent = unacked.length;
      this.inFlight += weight(next);
      log.allowance -= weight(next);
      messages.push(...next);
      this.waiting.delete(log);
      if (backlog.length > 0) this.waiting.add(log);
    }
    return messages;
  }

  acknowledge(key: string, seq: number): void {
    const log = this.logs.get(key);
    if (!log) return;
    const stored = log.unacked.findLastIndex((message) => message.seq <= seq) + 1;
    this.inFlight -= weight(log.unacked.splice(0, stored).slice(0, log.sent));
    log.sent = Math.max(0, log.sent - stored);
    if (stored > 0) log.ticksWithoutAck = 0;
    this.forgetIfStored(key, log);
  }

  /** A new connection starts again from what was not acknowledged. */
  rewindAll(): void {
    for (const log of this.logs.values()) this.rewind(log);
  }

  /** Call it every few seconds while connected: it resends what the hub seems to have missed. */
  tick(): void {
    for (const [key, log] of this.logs) {
      log.allowance = Math.max(log.allowance, ALLOWANCE_PER_TICK);
      if (log.sent === 0) continue;
      log.ticksWithoutAck++;
      if (log.ended && log.ticksWithoutAck >= TICKS_UNTIL_GIVING_UP) this.forget(key, log);
      else if (log.ticksWithoutAck % TICKS_UNTIL_RESEND === 0) this.rewind(log);
    }
  }

  private rewind(log: AttemptLog): void {
    this.inFlight -= weight(log.unacked.slice(0, log.sent));
    log.sent = 0;
    if (log.unacked.length > 0) this.waiting.add(log);
  }

  private makeRoom(): void {
    let largest: AttemptLog | undefined;
    for (const log of this.waiting) if (log.backlog.length > (largest?.backlog.length ?? 0)) largest = log;
    if (largest?.backlog.shrink()) return;
    const oldestEnded = [...this.logs].find(([, log]) => log.ended && log.backlog.length > 0);
    if (oldestEnded) this.forget(...oldestEnded);
  }

  private forgetIfStored(key: string, log: AttemptLog): void {
    if (log.ended && log.unacked.length === 0 && log.backlog.length === 0) this.forget(key, log);
  }

  private forget(key: string, log: AttemptLog): void {
    this.rewind(log);
    log.backlog.discard();
    this.waiting.delete(log);
    this.logs.delete(key);
  }
}

import { z } from 'zod';
import { type Clock, every, type Timer } from '../../../shared/src/clock.js';
import type { AttemptRef } from '../../../shared/src/messages.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import { type AttemptReport, attemptReportSchema } from '../../../shared/src/result.js';
import { attemptKey } from './attempt-key.js';

/** Where the journal lives. Any call may throw; a failed `append` may have written a part. */
export interface JournalStorage {
  /** Names it in messages. */
  readonly location: string;
  /** Empty when there is no journal yet. */
  read(): Uint8Array;
  /** Returns once the bytes would survive the death of this process. */
  append(bytes: Uint8Array): void;
  /** Resolves once all appended bytes would survive a loss of power. */
  sync(): Promise<void>;
  /** Swaps the whole content, atomically and durably. */
  replace(bytes: Uint8Array): void;
  /** Throws if what was written is gone, or its place has become unfit for new attempts. */
  check?(): void;
}

export interface JournalEntry extends AttemptRef {
  report?: AttemptReport;
}

const FORMAT = 1;
const HEADER = `${JSON.stringify({ muster_journal: FORMAT })}\n`;
const headerSchema = z.object({ muster_journal: z.int() });
const recordSchema = z.tuple([z.enum(['hold', 'drop']), z.string(), z.int(), attemptReportSchema.optional()]);

const COMPACT_AFTER_BYTES = 4 * 1024 * 1024;
/** The hub usually acknowledges a result sooner than this, and then it needs no sync. */
const SYNC_DELAY_MS = 20;
const RETRY_MS = 1_000;
/** Written on recovery, so that a disk with a few bytes to spare does not count as mended. */
const PROOF_OF_ROOM = `${' '.repeat(64 * 1024)}\n`;

// Each attempt has three records, and templates write them faster than `JSON.stringify`. An id needs no escaping.
const holdRecord = ({ task_id, generation, report }: JournalEntry): string =>
  `["hold","${task_id}",${generation}${report ? `,${JSON.stringify(report)}` : ''}]\n`;
const dropRecord = ({ task_id, generation }: AttemptRef): string => `["drop","${task_id}",${generation}]\n`;

function parseLine<T>(schema: z.ZodType<T>, line: string): T | undefined {
  try {
    return schema.safeParse(JSON.parse(line)).data;
  } catch {
    return undefined;
  }
}

/**
 * The attempts that the hub has not yet acknowledged, as lines of JSON: a header, then `hold` for a start or a result
 * and `drop` for an acknowledgement. `entries` stays right while the storage fails, and is written out once it mends.
 */
export class Journal {
  readonly entries = new Map<string, JournalEntry>();
  /** Why it cannot be written. */
  problem?: string;
  private unwritten = '';
  /** When each result that may not be on the disk yet was written, oldest first. */
  private readonly unsynced = new Map<string, number>();
  private bytesUntilCompaction = 0;
  private syncTimer?: Timer;
  private retryTimer?: Timer;
  private closed = false;

  constructor(
    private readonly storage: JournalStorage,
    private readonly clock: Clock,
    private readonly onProblemChange: () => void,
  ) {
    // What follows the last line end is a torn record.
    const [header = '', ...records] = Buffer.from(storage.read()).toString().split('\n').slice(0, -1);
    const format = parseLine(headerSchema, header)?.muster_journal ?? FORMAT;
    if (format > FORMAT) {
      throw new UserError(
        `${storage.location} was written by a newer Muster; upgrade this one, or set another data_dir`,
      );
    }
    for (const line of records) {
      const [kind, task_id = '', generation = 0, report] = parseLine(recordSchema, line) ?? [];
      const key = attemptKey({ task_id, generation });
      if (kind === 'hold') this.entries.set(key, { task_id, generation, report });
      else this.entries.delete(key);
    }
  }

  hold(key: string, entry: JournalEntry): void {
    this.entries.set(key, entry);
    this.unwritten += holdRecord(entry);
    if (entry.report && !this.unsynced.has(key)) this.unsynced.set(key, this.clock.monotonic());
  }

  drop(key: string): void {
    const entry = this.entries.get(key);
    if (!entry) return;
    this.entries.delete(key);
    this.unsynced.delete(key);
    this.unwritten += dropRecord(entry);
  }

  /** Writes all that has changed, in one go. The first call rewrites the journal, which removes a torn record. */
  flush(): void {
    const records = this.unwritten;
    this.unwritten = '';
    if (this.problem !== undefined || this.closed) return;
    try {
      if (this.bytesUntilCompaction <= 0) this.compact();
      else if (records) {
        this.storage.append(Buffer.from(records));
        this.bytesUntilCompaction -= records.length;
      }
      if (this.unsynced.size > 0) this.syncTimer ??= this.clock.after(this.msUntilSync(), () => this.sync());
    } catch (error) {
      this.fail(error);
    }
  }

  /** Finds a `problem` that no write would show. */
  check(): void {
    if (this.problem !== undefined || this.closed) return;
    try {
      this.storage.check?.();
    } catch (error) {
      this.fail(error);
    }
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.syncTimer?.cancel();
    this.retryTimer?.cancel();
    try {
      this.compact();
    } catch (error) {
      this.problem = this.describe(error);
    }
  }

  private compact(padding = ''): void {
    const records = [...this.entries.values()].map(holdRecord);
    const bytes = Buffer.from(HEADER + records.join('') + padding);
    this.storage.replace(bytes);
    this.unwritten = '';
    this.unsynced.clear();
    this.bytesUntilCompaction = COMPACT_AFTER_BYTES + bytes.length;
  }

  private msUntilSync(): number {
    const [oldest = Number.POSITIVE_INFINITY] = this.unsynced.values();
    return Math.max(0, oldest + SYNC_DELAY_MS - this.clock.monotonic());
  }

  private sync(): void {
    this.flush();
    if (this.msUntilSync() > 0 || this.problem !== undefined) {
      this.syncTimer = undefined;
      this.flush();
      return;
    }
    this.unsynced.clear();
    void this.storage
      .sync()
      .catch((error) => this.fail(error))
      .then(() => {
        this.syncTimer = undefined;
        this.flush();
      });
  }

  private describe(error: unknown): string {
    return `cannot write the journal ${this.storage.location}: ${messageOf(error)}`;
  }

  private fail(error: unknown): void {
    if (this.problem !== undefined || this.closed) return;
    this.problem = this.describe(error);
    this.retryTimer = every(this.clock, RETRY_MS, () => this.retry());
    this.onProblemChange();
  }

  private retry(): void {
    try {
      this.compact(PROOF_OF_ROOM);
    } catch {
      return;
    }
    this.retryTimer?.cancel();
    this.problem = undefined;
    this.onProblemChange();
  }
}

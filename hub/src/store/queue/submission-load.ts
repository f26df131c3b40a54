import type { Clock } from '../../../../shared/src/clock.js';
import { formatBytes, LIMITS } from '../../../../shared/src/limits.js';
import { Refusal } from '../../../../shared/src/problem.js';
import { Pace } from '../../memory/pace.js';
import { ANY_ROOM, LOADED_WEIGHT, type Room } from '../../memory/room.js';
import type { Database } from '../db/sql.js';
import { SizeRecords } from '../outputs/sizes.js';
import type { BeforeStoring, Submitter } from '../store.js';

/** What one transaction stores of a large submission, so that others get their turn at the store in between. */
export const STEP_WEIGHT = 4 * 1024 * 1024;
/** A task's record, its event and its rows, while its commit lasts. */
export const TASK_WEIGHT = 2_048;
/** A label, a variable or a dependency. */
export const ENTRY_WEIGHT = 200;
/** Room is asked for in pieces of about this size. */
const UNASKED_BYTES = 64 * 1024;
/** So few tasks take little memory, whatever they hold. More are measured, this many or so at a time. */
const LINKS = { unmeasured: 16, atOnce: 1_000 };

/** Counts what a submission comes to as its tasks are drafted: in the store, in memory, and in work. */
export class SubmissionLoad {
  readonly submittedBy: string;
  readonly mayLand: boolean;
  readonly beforeStoring: BeforeStoring | undefined;
  /** Of the specs so far. */
  specBytes = 0;
  private readonly room: Room;
  private readonly pace: Pace;
  private readonly sizes: SizeRecords;
  private readonly links = new Set<string>();
  private unmeasured: string[] = [];
  private unasked = 0;

  constructor(submitter: Submitter, database: Database, clock: Clock) {
    const {
      name,
      room,
      mayLand = false,
      beforeStoring,
    } = typeof submitter === 'string' ? { name: submitter, room: ANY_ROOM } : submitter;
    this.submittedBy = name;
    this.mayLand = mayLand;
    this.beforeStoring = beforeStoring;
    this.room = room;
    this.pace = new Pace(clock);
    this.sizes = new SizeRecords(database.read);
  }

  /** Memory that is kept until the answer. */
  hold(bytes: number): void {
    this.unasked += bytes;
  }

  /** Throws a `Refusal` past the limit. Only one step's specs are ever in memory as text. */
  addSpec(bytes: number, what: 'batch' | 'request'): void {
    if (this.specBytes < STEP_WEIGHT) this.hold(bytes * (LOADED_WEIGHT - 1));
    this.specBytes += bytes;
    if (this.specBytes <= LIMITS.batchExpandedBytes) return;
    const limit = formatBytes(LIMITS.batchExpandedBytes);
    throw new Refusal(
      'too_large',
      `With all that its tasks take from defaults and from the tasks that they follow, the ${what} is past the limit of ${limit}`,
    );
  }

  /** A stored task that the commit will load. */
  addLink(id: string): void {
    if (this.links.has(id)) return;
    this.links.add(id);
    this.unmeasured.push(id);
  }

  /** Counts work that was done, and says whether it is time to `settle`. */
  isDueAfter(weight: number): boolean {
    return this.pace.isDueAfter(weight) || this.unasked > UNASKED_BYTES || this.unmeasured.length >= LINKS.atOnce;
  }

  /** Waits for room for all that is held, and lets other requests pass if they are due a turn. */
  async settle(): Promise<void> {
    if (this.unmeasured.length > LINKS.unmeasured) {
      const ids = this.unmeasured;
      this.unmeasured = [];
      this.hold(2 * (await this.sizes.ofRecords(ids)));
      this.pace.isDueAfter(ids.length * ENTRY_WEIGHT);
    }
    const bytes = this.room.bytes + this.unasked;
    this.unasked = 0;
    await this.room.resize(bytes);
    if (this.pace.isDueAfter(0)) await this.pace.rest();
  }
}

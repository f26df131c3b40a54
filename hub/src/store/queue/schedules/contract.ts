import type { PageQuery } from '../../../../../shared/src/queries.js';
import type { Role } from '../../../../../shared/src/roles.js';
import type {
  Schedule,
  ScheduleChange,
  ScheduleInput,
  ScheduleRun,
  ScheduleSummary,
} from '../../../../../shared/src/schedule.js';
import type { Page } from '../../../../../shared/src/task.js';
import type { Room } from '../../../memory/room.js';

/** A token, as the owner of a schedule or as the caller. */
export interface Actor {
  name: string;
  role: Role;
  /** Null for the admin token of the hub's settings, which has no row and cannot be revoked. */
  tokenHash: string | null;
  room?: Room;
}

/** `schedule` is a name or an id. */
export interface ScheduleStore {
  create(input: ScheduleInput, by: Actor): Promise<Schedule>;
  list(page: PageQuery): Promise<Page<ScheduleSummary>>;
  get(schedule: string): Promise<Schedule>;
  runs(schedule: string, page: PageQuery): Promise<Page<ScheduleRun>>;
  change(schedule: string, change: ScheduleChange, by: Actor): Promise<Schedule>;
  pause(schedule: string, by: Actor): Promise<Schedule>;
  resume(schedule: string, by: Actor): Promise<Schedule>;
  runNow(schedule: string, by: Actor): Promise<ScheduleRun>;
  remove(schedule: string, by: Actor): Promise<void>;
  /**
   * Fires the schedules that are due, and stops those whose token is no longer good. Any hub may call it at any time.
   * Resolves to the milliseconds until the next is due, if one ever is.
   */
  fireDue(options?: FiringOptions): Promise<number | undefined>;
}

export interface FiringOptions {
  isStopped(): boolean;
  /** Takes the fault of one schedule, so that the others still fire. */
  onFault(error: unknown): void;
}

import type { Schedule, ScheduleChange, ScheduleInput, ScheduleRun, ScheduleSummary } from '../src/schedule.js';
import { type Connection, route } from './connection.js';
import { Listing } from './listing.js';

/** A hub's schedules. `schedule` is a name or an id. */
export class Schedules {
  constructor(private readonly connection: Connection) {}

  /** `conflict` if the name is taken. */
  create(input: ScheduleInput): Promise<Schedule> {
    return this.connection.json({ method: 'POST', path: '/api/schedules', body: JSON.stringify(input) });
  }

  /** Newest first, without their tasks and batches. */
  list(): Listing<ScheduleSummary> {
    return new Listing(this.connection, '/api/schedules');
  }

  get(schedule: string): Promise<Schedule> {
    return this.connection.json({ path: route`/api/schedules/${schedule}` });
  }

  /** The caller becomes its owner. A variable whose value is `[hidden]` keeps the value that it has. */
  change(schedule: string, change: ScheduleChange): Promise<Schedule> {
    const path = route`/api/schedules/${schedule}`;
    return this.connection.json({ method: 'PATCH', path, body: JSON.stringify(change) });
  }

  pause(schedule: string): Promise<Schedule> {
    return this.connection.json({ method: 'POST', path: route`/api/schedules/${schedule}/pause`, repeatable: true });
  }

  /** If the owner's token was revoked or has expired, the caller becomes the owner. */
  resume(schedule: string): Promise<Schedule> {
    return this.connection.json({ method: 'POST', path: route`/api/schedules/${schedule}/resume`, repeatable: true });
  }

  /** Submits it now, as the caller. `conflict` while the last run is unfinished, unless runs may overlap. */
  run(schedule: string): Promise<ScheduleRun> {
    return this.connection.json({ method: 'POST', path: route`/api/schedules/${schedule}/run` });
  }

  /** Newest first. */
  runs(schedule: string): Listing<ScheduleRun> {
    return new Listing(this.connection, route`/api/schedules/${schedule}/runs`);
  }

  /** The tasks that it has submitted go on. */
  async remove(schedule: string): Promise<void> {
    await this.connection.text({ method: 'DELETE', path: route`/api/schedules/${schedule}` });
  }
}

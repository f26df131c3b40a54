import type { FrictionEvent, FrictionInput, RuntimeEvent } from '../../../../shared/src/operations.js';
import type { TelemetryQuery } from '../../../../shared/src/queries.js';
import type { Page } from '../../../../shared/src/task.js';
import type { Activity } from '../../core/model.js';
import { numericCursor, PAST_THE_END, pageOf } from '../db/page.js';
import type { Database } from '../db/sql.js';

interface EventRow {
  id: number;
  at: number;
  body: string;
}

function eventOf<Event>({ id, at, body }: EventRow): Event {
  return { id, at: new Date(at).toISOString(), ...JSON.parse(body) };
}

export class TelemetryRecords {
  constructor(private readonly database: Database) {}

  runtimeEvents(query: TelemetryQuery): Promise<Page<RuntimeEvent>> {
    return this.list('runtime_events', query);
  }

  frictionEvents(query: TelemetryQuery): Promise<Page<FrictionEvent>> {
    return this.list('friction_events', query);
  }

  addFriction(input: FrictionInput): Promise<FrictionEvent> {
    return this.database.write(async (sql) => {
      const status = input.status ?? 'resolved';
      const event: Omit<FrictionEvent, 'id' | 'at'> = {
        stage: input.stage,
        block_type: input.block_type,
        energy_loss_estimate: input.energy_loss_estimate ?? 0,
        status,
        resolved_at: status === 'resolved' ? new Date(sql.now).toISOString() : null,
        task_id: input.task_id?.toLowerCase() ?? null,
        notes: input.notes ?? '',
      };
      const [row] = await sql.all<EventRow>(
        'INSERT INTO friction_events (at, task_id, body) VALUES (?, ?, ?) RETURNING id, at, body',
        sql.now,
        event.task_id,
        JSON.stringify(event),
      );
      return eventOf(row as EventRow);
    });
  }

  /** Sums the stored minutes in `[from, to)` by bucket, numbered from `from`. Empty buckets are left out. */
  async activity(from: number, to: number, bucketMs: number): Promise<Map<number, Activity>> {
    const rows = await this.database.read.all<Activity & { bucket: number }>(
      `SELECT (at - CAST(? AS BIGINT)) / CAST(? AS BIGINT) AS bucket, SUM(started) AS started,
         SUM(completed) AS completed, SUM(failed) AS failed, SUM(wait_ms) AS "waitMs", SUM(cost_usd) AS "costUsd",
         SUM(wasted_ms) AS "wastedMs", SUM(wasted_usd) AS "wastedUsd", SUM(unpriced) AS unpriced
       FROM activity WHERE at >= ? AND at < ? GROUP BY 1`,
      from,
      bucketMs,
      from,
      to,
    );
    return new Map(rows.map((row) => [row.bucket, row]));
  }

  private async list<Event>(table: 'runtime_events' | 'friction_events', query: TelemetryQuery): Promise<Page<Event>> {
    const { task_id, since, cursor, limit } = query;
    const rows = await this.database.read.all<EventRow>(
      `SELECT id, at, body FROM ${table} WHERE id < ? ${task_id === undefined ? '' : 'AND task_id = ?'}
       ORDER BY id DESC LIMIT ?`,
      numericCursor(cursor, PAST_THE_END),
      ...(task_id === undefined ? [] : [task_id]),
      limit + 1,
    );
    // Times rise with ids, so the list ends at the first older row. As a condition in SQL it would scan all the rest.
    const from = since === undefined ? 0 : Date.parse(since);
    const recent = rows.filter(({ at }) => at >= from);
    return pageOf(recent, limit, eventOf<Event>);
  }
}

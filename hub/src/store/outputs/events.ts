import type { PageQuery } from '../../../../shared/src/queries.js';
import type { HubEvent, Page } from '../../../../shared/src/task.js';
import type { TaskState } from '../../core/model.js';
import { LOADED_WEIGHT, type Room } from '../../memory/room.js';
import { decodeEvents, type EventRunRow } from '../commit/event-rows.js';
import { numericCursor, pageOf } from '../db/page.js';
import type { Database } from '../db/sql.js';
import { fitting } from './sizes.js';

/** A row of `shortBytes` at most comes with its size. The others are read once there is room for them. */
const READ = { rows: 16, bytes: 256 * 1024, shortBytes: 2_048 };
/** An event may carry a failure's message, so a page of many is cut short. */
const PAGE_LENGTH = 1024 * 1024;

export class EventRecords {
  constructor(private readonly database: Database) {}

  /** Oldest first. */
  async ofTask(taskSeq: number, { cursor, limit }: PageQuery): Promise<Page<HubEvent>> {
    const { read } = this.database;
    const after = numericCursor(cursor, 0);
    const [task] = await read.all<{ id: string; state: string }>('SELECT id, state FROM tasks WHERE seq = ?', taskSeq);
    const history = task ? (JSON.parse(task.state) as TaskState).history : [];
    const events: HubEvent[] = [];
    let length = 0;
    for (const rowId of history.filter((id) => id > after)) {
      if (events.length > limit) break;
      if (length > PAGE_LENGTH) return { items: events, next_cursor: String(events.at(-1)?.id) };
      const rows = await read.all<EventRunRow>('SELECT id, at, bodies FROM events WHERE id = ?', rowId);
      const own = rows.flatMap(decodeEvents).filter((event) => event.task_id === task?.id && event.id > after);
      for (const event of own) length += event.failure?.message.length ?? 0;
      events.push(...own);
    }
    return pageOf(events, limit, (event) => event);
  }

  /** The next few. Ids commit in order, so a reader that goes on from `reached` misses none. */
  async after(id: number, room: Room): Promise<{ events: HubEvent[]; reached: number; hasMore: boolean }> {
    const { read } = this.database;
    const found = await read.all<{ id: number; at: number; bytes: number; bodies: string | null }>(
      `SELECT id, at, octet_length(bodies) AS bytes, CASE WHEN octet_length(bodies) <= ${READ.shortBytes} THEN bodies END AS bodies
       FROM events WHERE id > ? ORDER BY id LIMIT ?`,
      id,
      READ.rows,
    );
    const { keys, bytes } = fitting(
      found.map((row) => [row.id, row.bytes] as const),
      READ.bytes,
    );
    await room.resize(bytes * LOADED_WEIGHT);
    const chosen = found.slice(0, keys.length);
    const rows = chosen.every((row): row is typeof row & EventRunRow => row.bodies !== null)
      ? chosen
      : await read.all<EventRunRow>('SELECT id, at, bodies FROM events WHERE id = ANY(?) ORDER BY id', keys);
    return {
      events: rows.flatMap(decodeEvents).filter((event) => event.id > id),
      reached: keys.at(-1) ?? id,
      hasMore: found.length === READ.rows || keys.length < found.length,
    };
  }

  async lastId(): Promise<number> {
    const [row] = await this.database.read.all<{ id: number | null }>('SELECT MAX(id) AS id FROM events');
    return row?.id ?? 0;
  }
}

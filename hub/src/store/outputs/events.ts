import type { PageQuery } from '../../../../shared/src/queries.js';
import type { HubEvent, Page } from '../../../../shared/src/task.js';
import type { TaskState } from '../../core/model.js';
import { decodeEvents, EVENTS_PER_ROW, type EventRunRow } from '../commit/event-rows.js';
import { numericCursor, pageOf } from '../db/page.js';
import type { Database } from '../db/sql.js';

export class EventRecords {
  constructor(private readonly database: Database) {}

  /** Oldest first. */
  async ofTask(taskSeq: number, { cursor, limit }: PageQuery): Promise<Page<HubEvent>> {
    const { read } = this.database;
    const after = numericCursor(cursor, 0);
    const [task] = await read.all<{ id: string; state: string }>('SELECT id, state FROM tasks WHERE seq = ?', taskSeq);
    const history = task ? (JSON.parse(task.state) as TaskState).history : [];
    const events: HubEvent[] = [];
    for (const rowId of history.filter((id) => id > after)) {
      if (events.length > limit) break;
      const rows = await read.all<EventRunRow>('SELECT id, at, bodies FROM events WHERE id = ?', rowId);
      events.push(...rows.flatMap(decodeEvents).filter((event) => event.task_id === task?.id && event.id > after));
    }
    return pageOf(events, limit, (event) => event);
  }

  /** Ids commit in order, so a reader that goes on from the last one it saw misses none. */
  async after(id: number, limit: number): Promise<HubEvent[]> {
    const events: HubEvent[] = [];
    const rowsPerQuery = Math.ceil(limit / EVENTS_PER_ROW) + 1;
    for (let reached = id; events.length < limit; ) {
      const rows = await this.database.read.all<EventRunRow>(
        'SELECT id, at, bodies FROM events WHERE id > ? ORDER BY id LIMIT ?',
        reached,
        rowsPerQuery,
      );
      events.push(...rows.flatMap(decodeEvents).filter((event) => event.id > id));
      if (rows.length < rowsPerQuery) break;
      reached = (rows.at(-1) as EventRunRow).id;
    }
    return events.slice(0, limit);
  }

  async lastId(): Promise<number> {
    const [row] = await this.database.read.all<{ id: number | null }>('SELECT MAX(id) AS id FROM events');
    return row?.id ?? 0;
  }
}

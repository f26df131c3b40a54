import type { PageQuery } from '../../../../shared/src/queries.js';
import type { HubEvent, Page } from '../../../../shared/src/task.js';
import type { Database } from '../sql.js';
import { type EventRow, eventOf, numericCursor, pageOf } from './page.js';

export class EventRecords {
  constructor(private readonly database: Database) {}

  /** Oldest first. */
  async ofTask(taskSeq: number, { cursor, limit }: PageQuery): Promise<Page<HubEvent>> {
    const rows = await this.database.read.all<EventRow>(
      'SELECT id, at, body FROM events WHERE task_seq = ? AND id > ? ORDER BY id LIMIT ?',
      taskSeq,
      numericCursor(cursor, 0),
      limit + 1,
    );
    return pageOf(rows, limit, eventOf<HubEvent>);
  }

  /** Ids commit in order, so a reader that goes on from the last one it saw misses none. */
  async after(id: number, limit: number): Promise<HubEvent[]> {
    const rows = await this.database.read.all<EventRow>(
      'SELECT id, at, body FROM events WHERE id > ? ORDER BY id LIMIT ?',
      id,
      limit,
    );
    return rows.map(eventOf<HubEvent>);
  }

  async lastId(): Promise<number> {
    const [row] = await this.database.read.all<{ id: number | null }>('SELECT MAX(id) AS id FROM events');
    return row?.id ?? 0;
  }
}

// A task has four events at the least, and a row for each would cost more than the task's own. So a commit's events
// are stored in runs: a row holds events with consecutive ids, under the last of them, and each task lists its rows.
import type { HubEvent } from '../../../../shared/src/task.js';
import type { EventBody, Writes } from '../../core/change.js';
import type { SqlValue } from '../db/sql.js';

export const EVENTS_PER_ROW = 64;

export interface EventRunRow {
  id: number;
  at: number;
  /** A JSON array. Null stands where retention has removed a task's event. */
  bodies: string;
}

/** Also notes each row in the `history` of its tasks, so it comes before they are encoded. */
export function encodeEvents(events: Writes['events'], now: number): SqlValue[][] {
  const rows: SqlValue[][] = [];
  let run: Writes['events'] = [];
  for (const [index, event] of events.entries()) {
    run.push(event);
    // Events without a task expire by their age, so they share no row with a task's.
    const next = events[index + 1];
    if (next && run.length < EVENTS_PER_ROW && !next.task === !event.task) continue;
    for (const { task } of run) if (task && task.state.history.at(-1) !== event.id) task.state.history.push(event.id);
    rows.push([event.id, now, event.task ? 1 : 0, JSON.stringify(run.map(({ body }) => body))]);
    run = [];
  }
  return rows;
}

export function decodeEvents(row: EventRunRow): HubEvent[] {
  const bodies: (EventBody | null)[] = JSON.parse(row.bodies);
  const at = new Date(row.at).toISOString();
  return bodies.flatMap((body, index) => (body ? { id: row.id - bodies.length + 1 + index, at, ...body } : []));
}

/** The row's `bodies` without the events of those tasks, or nothing if no event is left. */
export function withoutTasks(row: EventRunRow, taskIds: ReadonlySet<string>): string | undefined {
  const bodies: (EventBody | null)[] = JSON.parse(row.bodies);
  const kept = bodies.map((body) => (taskIds.has(body?.task_id ?? '') ? null : body));
  return kept.some(Boolean) ? JSON.stringify(kept) : undefined;
}

import type { TaskSpec } from '../../../shared/src/task-spec.js';
import type { TaskRecord } from '../core/model.js';
import { decodeTask, type TaskRow } from './rows.js';
import type { Sql } from './sql.js';

/** A longer spec is read when it is needed. */
const LONGEST_SPEC_BYTES = 4_096;

export const READ_AHEAD_QUERY = `
  SELECT tasks.*, (SELECT CASE WHEN octet_length(spec) <= ${LONGEST_SPEC_BYTES} THEN spec END FROM specs WHERE task_seq = seq) AS spec
  FROM tasks WHERE route_key = ? ORDER BY priority DESC, seq LIMIT ?`;

/**
 * The next tasks of a busy route, read while the sidecars work on the last ones. It only spares a claim the reading:
 * the store still says which tasks are next. A task leaves it when loaded, so none in it can have changed.
 */
export class ReadAhead {
  /** Set by a claim that took many tasks and left more. */
  wanted: { routeKey: string; count: number } | undefined;
  readonly specs = new Map<number, TaskSpec>();
  private readonly tasks = new Map<number, TaskRecord>();

  get isEmpty(): boolean {
    return this.tasks.size === 0;
  }

  take(seq: number): TaskRecord | undefined {
    const task = this.tasks.get(seq);
    this.tasks.delete(seq);
    return task;
  }

  clear(): void {
    this.tasks.clear();
    this.specs.clear();
  }

  /** `loaded` are the tasks that this transaction holds, and may have changed. */
  async fill(sql: Sql, loaded: ReadonlyMap<number, TaskRecord>): Promise<void> {
    const { wanted } = this;
    this.wanted = undefined;
    if (!wanted) return;
    this.clear();
    for (const row of await sql.all<TaskRow & { spec: string | null }>(
      READ_AHEAD_QUERY,
      wanted.routeKey,
      wanted.count,
    )) {
      if (!loaded.has(row.seq)) this.tasks.set(row.seq, decodeTask(row));
      if (row.spec !== null) this.specs.set(row.seq, JSON.parse(row.spec));
    }
  }
}

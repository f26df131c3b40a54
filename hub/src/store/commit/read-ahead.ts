import type { TaskRecord } from '../../core/model.js';
import type { Sql } from '../db/sql.js';
import { decodeTask, type TaskRow } from './rows.js';

/** A longer spec is read when it is needed. */
const LONGEST_SPEC_BYTES = 4_096;

export const READY_TASKS_QUERY = `
  SELECT tasks.*, (SELECT CASE WHEN octet_length(spec) <= ${LONGEST_SPEC_BYTES} THEN spec END FROM specs WHERE task_seq = seq) AS spec
  FROM tasks WHERE route_key = ? ORDER BY priority DESC, seq LIMIT ?`;

/**
 * The next tasks of a busy route, read while the sidecars work on the last ones. A task leaves it when loaded, so none
 * in it can have changed. Their order is forgotten when the route gains a task, which may belong before them.
 */
export class ReadAhead {
  /** Set by a claim that took many tasks and left more. */
  wanted: { routeKey: string; count: number } | undefined;
  readonly specs = new Map<number, string>();
  private readonly tasks = new Map<number, TaskRecord>();
  private order: { routeKey: string; seqs: number[] } | undefined;

  take(seq: number): TaskRecord | undefined {
    const task = this.tasks.get(seq);
    if (task) this.tasks.delete(seq);
    return task;
  }

  /** The route's first tasks, in order, if they are known. Some may have left it since. It answers once. */
  takeOrder(routeKey: string): number[] | undefined {
    const seqs = this.order?.routeKey === routeKey ? this.order.seqs : undefined;
    this.forgetOrder(routeKey);
    return seqs;
  }

  forgetOrder(routeKey: string): void {
    if (this.order?.routeKey === routeKey) this.order = undefined;
  }

  clear(): void {
    this.tasks.clear();
    this.specs.clear();
    this.order = undefined;
  }

  /** `loaded` are the tasks that this transaction holds, and may have changed. */
  async fill(sql: Sql, loaded: ReadonlyMap<number, TaskRecord>): Promise<void> {
    const { wanted } = this;
    this.wanted = undefined;
    if (!wanted) return;
    this.clear();
    const rows = await sql.all<TaskRow>(READY_TASKS_QUERY, wanted.routeKey, wanted.count);
    for (const row of rows) {
      if (!loaded.has(row.seq)) this.tasks.set(row.seq, decodeTask(row));
      if (row.spec) this.specs.set(row.seq, row.spec);
    }
    this.order = { routeKey: wanted.routeKey, seqs: rows.map((row) => row.seq) };
  }
}

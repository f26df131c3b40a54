import { Refusal } from '../../../../shared/src/problem.js';
import type { TaskSpec } from '../../../../shared/src/task-spec.js';
import { type Change, Writes } from '../../core/change.js';
import type { AttemptRecord, BatchRecord, Landing, TaskRecord } from '../../core/model.js';
import { parseSpec } from '../../memory/packed-json.js';
import type { Read, RowChange, SqlParam, SqlValue, Table, Transaction } from '../db/sql.js';
import { TABLES } from '../db/tables.js';
import { type BatchRow, decodeBatch, decodeTask, encodeWrites, type TaskRow } from './rows.js';

const LONGEST_QUOTED_ID = 64;
export const TASKS_BY_ID_QUERY = 'SELECT tasks.* FROM task_ids JOIN tasks ON seq = task_seq WHERE task_id = ANY(?)';
export const BATCHES_QUERY = 'SELECT * FROM batches WHERE id = ANY(?)';

export function notFound(kind: 'task' | 'batch' | 'sidecar', id: string): Refusal {
  return new Refusal('not_found', `There is no ${kind} ${JSON.stringify(id.slice(0, LONGEST_QUOTED_ID))}`);
}

/**
 * One transaction: it loads records for the rules, one object for each, and writes back what they changed.
 * A query that selects by something the rules may have changed needs a `flush` first.
 */
export class UnitOfWork {
  /** The specs that this transaction has stored or read, as JSON. */
  readonly specs = new Map<number, string>();
  hasFlushed = false;
  /** The query with which a claim took many of a route's tasks, and left more. */
  busyRouteRead: Read | undefined;
  private readonly inserts = new Map<Table, SqlValue[][]>();
  private readonly seen: TaskRecord[] = [];
  private hasChanged = false;
  private renewsLease = false;
  private leavesWork = false;
  private readonly firstShape: number;

  constructor(
    readonly sql: Transaction,
    readonly change: Change,
    private readonly newId: () => string,
  ) {
    this.firstShape = change.meta.fleetShape;
  }

  /** Runs a query for whole rows of `tasks`. A task that is already loaded is returned as it stands in memory. */
  async queryTasks(text: string, ...params: SqlParam[]): Promise<TaskRecord[]> {
    const tasks = (await this.sql.all<TaskRow>(text, ...params)).map((row) => {
      if (row.spec) this.specs.set(row.seq, row.spec);
      return this.change.tasks.get(row.seq) ?? this.hold(decodeTask(row));
    });
    await this.loadBatchesOf(tasks);
    return tasks;
  }

  /** Leaves out those that do not exist. */
  async loadTasks(seqs: readonly number[]): Promise<TaskRecord[]> {
    const { tasks } = this.change;
    const missing = seqs.filter((seq) => !tasks.has(seq));
    if (missing.length > 0) await this.queryTasks('SELECT * FROM tasks WHERE seq = ANY(?)', missing);
    const loaded = seqs.map((seq) => tasks.get(seq)).filter((task) => task !== undefined);
    await this.loadBatchesOf(loaded);
    return loaded;
  }

  async loadTasksById(ids: readonly string[]): Promise<Map<string, TaskRecord>> {
    const tasks = ids.length > 0 ? await this.queryTasks(TASKS_BY_ID_QUERY, ids) : [];
    return new Map(tasks.map((task) => [task.id, task]));
  }

  async findTask(id: string | undefined): Promise<TaskRecord | undefined> {
    return id === undefined ? undefined : (await this.loadTasksById([id])).get(id);
  }

  /** Adds to `specs` those that it lacks. */
  async loadSpecs(seqs: readonly number[]): Promise<void> {
    const unread = seqs.filter((seq) => !this.specs.has(seq));
    if (unread.length === 0) return;
    const query = 'SELECT task_seq, spec FROM specs WHERE task_seq = ANY(?)';
    for (const row of await this.sql.all<{ task_seq: number; spec: string }>(query, unread)) {
      this.specs.set(row.task_seq, row.spec);
    }
  }

  /** The tasks whose work a landing is for. */
  async loadWorkOf({ work, steps }: Landing): Promise<void> {
    await this.loadTasks([work, ...steps].map(({ taskSeq }) => taskSeq));
  }

  /** Of a task that is stored. */
  async specOf(seq: number): Promise<TaskSpec> {
    await this.loadSpecs([seq]);
    return parseSpec(this.specs.get(seq) as string);
  }

  async requireTask(id: string): Promise<TaskRecord> {
    const task = await this.findTask(id);
    if (!task) throw notFound('task', id);
    return task;
  }

  async queryBatches(text: string, ...params: SqlParam[]): Promise<BatchRecord[]> {
    return (await this.sql.all<BatchRow>(text, ...params)).map((row) => {
      const batch = this.change.batches.get(row.id) ?? decodeBatch(row);
      this.change.batches.set(batch.id, batch);
      return batch;
    });
  }

  /** For a closed attempt. `change.writes` would replace its result too. */
  async rewriteAttempt(attempt: AttemptRecord): Promise<void> {
    const update = 'UPDATE attempts SET state = ? WHERE task_seq = ? AND generation = ?';
    await this.sql.run(update, JSON.stringify(attempt), attempt.taskSeq, attempt.generation);
  }

  /** Adds a row that no rule edits. */
  insert(table: Table, row: SqlValue[]): void {
    const rows = this.inserts.get(table);
    if (rows) rows.push(row);
    else this.inserts.set(table, [row]);
  }

  /** Call it after writing through `sql` directly, or after changing only `meta`. */
  markChanged(): void {
    this.hasChanged = true;
  }

  renewLease(): void {
    this.renewsLease = true;
  }

  async flush(): Promise<void> {
    const changes = this.takeChanges();
    if (changes.length === 0) return;
    this.hasFlushed = true;
    await this.sql.save(changes);
  }

  /** Writes the rest, and says whether the transaction wrote at all. */
  async finish(): Promise<boolean> {
    const { meta } = this.change;
    const changes = this.takeChanges();
    if (!this.hasChanged && !this.renewsLease) return false;
    if (this.hasChanged) {
      meta.revision++;
      this.sql.announce(this.leavesWork || meta.fleetShape !== this.firstShape ? 'work' : 'news');
    }
    await this.sql.save([...changes, { action: 'update', table: TABLES.meta, rows: [[JSON.stringify(meta), 1]] }]);
    return true;
  }

  /** Only tasks in flight stay cached: their results are on the way. */
  evictIdleTasks(): void {
    for (const { seq, status } of this.seen)
      if (status !== 'assigned' && status !== 'running') this.change.tasks.delete(seq);
  }

  private hold(task: TaskRecord): TaskRecord {
    this.change.tasks.set(task.seq, task);
    this.seen.push(task);
    return task;
  }

  private takeChanges(): RowChange[] {
    const { writes, now, meta, fleet, hubId } = this.change;
    for (const task of writes.tasks) {
      this.seen.push(task);
      // A hub keeps a task in flight cached until the row of its agent changes.
      for (const attempt of fleet.attemptsOf(task.id)) writes.agents.add(fleet.agentOf(attempt));
    }
    this.leavesWork ||=
      writes.routes.size > 0 ||
      [...writes.agents].some((agent) => agent.session?.hubId !== hubId) ||
      [...writes.attempts.keys()].some((attempt) => attempt.gates);
    const changes = encodeWrites(writes, now, meta.revision + 1, this.newId);
    for (const [table, rows] of this.inserts) changes.push({ action: 'insert', table, rows });
    if (changes.length === 0) return changes;
    this.inserts.clear();
    this.change.writes = new Writes();
    this.hasChanged = true;
    return changes;
  }

  private async loadBatchesOf(tasks: readonly TaskRecord[]): Promise<void> {
    const missing = new Set<string>();
    for (const { terms } of tasks) {
      if (terms.batchId !== undefined && !this.change.batches.has(terms.batchId)) missing.add(terms.batchId);
    }
    if (missing.size > 0) await this.queryBatches(BATCHES_QUERY, [...missing]);
  }
}

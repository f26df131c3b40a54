// A search walks down from the newest task in windows, and lets the event loop turn between them. Each index that
// fits the filter offers its next few tasks, and the one that reaches furthest gives the window; with no such index a
// window is a range of seqs. The whole filter is then tested on that window alone.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock } from '../../../../shared/src/clock.js';
import type { DeadLetterGroup } from '../../../../shared/src/operations.js';
import type { BatchRecord, TaskState, Terms } from '../../core/model.js';
import type { Database, SqlParam } from '../db/sql.js';
import { searchText } from './keys.js';
import { type Index, indexesOf, labelKeys, type Range, type SearchFilter } from './search-indexes.js';
import { stepsAfterBatch, threadOf } from './threads.js';

export type Clause = [text: string, ...params: SqlParam[]];

/** Its clause admits the candidates from `floor` up, if there are any. */
interface Window {
  floor: number;
  clause?: Clause;
}

/** A window grows while it is quick, and shrinks again among tasks with long prompts. */
const WINDOW = { least: 64, most: 2_000, quickMs: 100 };
const FIRST_READY = `SELECT seq, state FROM tasks WHERE status = 'queued' AND status <> 'completed'
  AND (route_key || '') IS NOT NULL ORDER BY seq LIMIT ?`;
/** An old task may have become ready only just now, so the longest wait is looked for among this many. */
const READY_TASKS_COMPARED = 200;
// The LIMIT keeps PostgreSQL from making a join of these, which would read the whole of the other table.
const HAS_LABEL = '(SELECT 1 FROM labels WHERE label = ? AND task_seq = tasks.seq LIMIT 1) = 1';
const HAS_TEXT = "(SELECT 1 FROM specs WHERE task_seq = tasks.seq AND search LIKE ? ESCAPE '!' LIMIT 1) = 1";

function containing(text: string): string {
  return `%${text.replace(/[!%_]/g, '!$&')}%`;
}

function conditionsOf(filter: SearchFilter): Clause[] {
  const clauses = labelKeys(filter).map((key): Clause => [HAS_LABEL, key]);
  // The concatenation hides the column, so that no planner prefers its index to the window.
  if (filter.status) clauses.push(["(status || '') = ANY(?)", filter.status]);
  if (filter.attention !== undefined) clauses.push([`(attention || '') IS ${filter.attention ? 'NOT NULL' : 'NULL'}`]);
  if (filter.unreviewed) clauses.push(['unreviewed + 0 = 1']);
  if (filter.name !== undefined)
    clauses.push(["state LIKE ? ESCAPE '!'", containing(`"name":${JSON.stringify(filter.name)}`)]);
  if (filter.runner !== undefined) clauses.push(['(runner = ? OR runner IS NULL)', filter.runner]);
  for (const column of ['agent', 'failure_code'] as const) {
    const value = filter[column];
    if (value !== undefined) clauses.push([`${column} = ?`, value]);
  }
  if (filter.id) clauses.push(['id LIKE ?', containing(filter.id.toLowerCase())]);
  if (filter.q) clauses.push([HAS_TEXT, containing(searchText(filter.q))]);
  return clauses;
}

async function indexedWindow(indexes: readonly Index[], range: Range, size: number): Promise<Window | undefined> {
  let best: Window | undefined;
  for (const lookUps of indexes) {
    const lists = await Promise.all(lookUps.map((lookUp) => lookUp(range, size)));
    const merged = [...new Set(lists.flat())].sort((first, second) => second - first);
    const floor = merged[size - 1] ?? range.low;
    if (merged.length === 0) return { floor };
    if (!best || floor < best.floor) best = { floor, clause: ['seq = ANY(?)', merged.slice(0, size)] };
  }
  return best;
}

export class TaskSearch {
  constructor(
    private readonly database: Database,
    private readonly clock: Clock,
  ) {}

  /** The seqs of up to `limit` matching tasks below `before`, newest first. It gives up once `abandoned` says so. */
  async find(filter: SearchFilter, before: number, limit: number, abandoned?: () => boolean): Promise<number[]> {
    const { batch_id } = filter;
    const batch = batch_id === undefined ? undefined : await this.rangeOfBatch(batch_id);
    const range = { low: batch?.low ?? 0, high: Math.min(before, batch?.high ?? before) };
    const indexes = await indexesOf(this.database.read, filter);
    const found =
      batch && filter.with_follow_ups ? (await this.followUpsOf(batch, filter, before)).slice(0, limit) : [];
    for (let size: number = WINDOW.least; range.high > range.low; await nextTurn()) {
      const began = this.clock.monotonic();
      const window = (await indexedWindow(indexes, range, size)) ?? (await this.plainWindow(range, size));
      if (window.clause) found.push(...(await this.matches(window.clause, filter)).slice(0, limit - found.length));
      if (found.length === limit || abandoned?.()) break;
      range.high = window.floor;
      const wasQuick = this.clock.monotonic() - began < WINDOW.quickMs;
      size = wasQuick ? Math.min(size * 4, WINDOW.most) : Math.max(Math.floor(size / 2), WINDOW.least);
    }
    return found;
  }

  /** Of the tasks that could run now. One that waits for its time or for another task is not late. */
  async longestReady(): Promise<{ seq: number; since: number } | undefined> {
    const rows = await this.database.read.all<{ seq: number; state: string }>(FIRST_READY, READY_TASKS_COMPARED);
    const ready = rows.map(({ seq, state }) => ({ seq, since: (JSON.parse(state) as TaskState).readyAt ?? 0 }));
    return ready.sort((first, second) => first.since - second.since)[0];
  }

  /** Of those that have no verdict, the largest group first. */
  async deadLetterGroups(offset: number, limit: number): Promise<DeadLetterGroup[]> {
    const rows = await this.database.read.all<{ code: string | null; total: number; state: string }>(
      `SELECT causes.code, causes.total, tasks.state FROM (
         SELECT failure_code AS code, COUNT(*) AS total, MAX(seq) AS newest FROM tasks
         WHERE status = 'dead_letter' AND status <> 'completed' AND attention IS NOT NULL GROUP BY failure_code
       ) AS causes JOIN tasks ON tasks.seq = causes.newest
       ORDER BY causes.total DESC, causes.newest DESC LIMIT ? OFFSET ?`,
      limit,
      offset,
    );
    return rows.map(({ code, total, state }) => ({
      failure_code: code ?? 'unknown',
      count: total,
      message: (JSON.parse(state) as TaskState).failure?.message ?? '',
    }));
  }

  /** The tasks that `window` admits and that match, newest first. It does not look at `batch_id`. */
  async matches(window: Clause, filter: SearchFilter): Promise<number[]> {
    const clauses = [window, ...conditionsOf(filter)];
    const { runner, name } = filter;
    // A task that has never been assigned counts for the runners that it asks for.
    const terms = runner === undefined ? 'NULL' : 'CASE WHEN runner IS NULL THEN terms END';
    // SQLite's LIKE ignores case.
    const state = name === undefined ? 'NULL' : 'state';
    const rows = await this.database.read.all<{ seq: number; terms: string | null; named: string | null }>(
      `SELECT seq, ${terms} AS terms, ${state} AS named FROM tasks
       WHERE ${clauses.map(([text]) => text).join(' AND ')} ORDER BY seq DESC`,
      ...clauses.flatMap(([, ...params]) => params),
    );
    const asksForRunner = (text: string): boolean =>
      (JSON.parse(text) as Terms).stages[0]?.some((each) => each === runner) ?? false;
    return rows
      .filter((row) => row.terms === null || asksForRunner(row.terms))
      .filter(({ named }) => named === null || (JSON.parse(named) as TaskState).name === name)
      .map(({ seq }) => seq);
  }

  /** Oldest first. */
  thread(seq: number): Promise<number[]> {
    return threadOf(this.database.read, seq);
  }

  private async followUpsOf(batch: Range, filter: SearchFilter, before: number): Promise<number[]> {
    const seqs = (await stepsAfterBatch(this.database.read, batch)).filter((seq) => seq < before);
    return seqs.length > 0 ? this.matches(['seq = ANY(?)', seqs], filter) : [];
  }

  private async rangeOfBatch(id: string): Promise<Range> {
    const [row] = await this.database.read.all<{ first_seq: number; state: string }>(
      'SELECT first_seq, state FROM batches WHERE id = ?',
      id,
    );
    if (!row) return { low: 0, high: 0 };
    const { total } = JSON.parse(row.state) as BatchRecord['state'];
    return { low: row.first_seq, high: row.first_seq + total };
  }

  private async plainWindow({ low, high }: Range, size: number): Promise<Window> {
    // Retention leaves wide gaps, so each window begins at a task that exists.
    const [top = low] = await this.seqs('SELECT seq FROM tasks WHERE seq < ? ORDER BY seq DESC LIMIT 1', high);
    const floor = Math.max(low, top - size + 1);
    return { floor, clause: ['seq >= ? AND seq <= ?', floor, top] };
  }

  private async seqs(text: string, ...params: SqlParam[]): Promise<number[]> {
    return (await this.database.read.all<{ seq: number }>(text, ...params)).map(({ seq }) => seq);
  }
}

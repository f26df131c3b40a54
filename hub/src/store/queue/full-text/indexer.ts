// Keeps `search_entries` in step with the tasks, apart from the commits that change them. It follows the event log,
// whose ids commit in order, as seqs do not. Tasks that are older than the index are walked once, newest first.
import { ENDED_STATUSES } from '../../../../../shared/src/statuses.js';
import { ANY_ROOM } from '../../../memory/room.js';
import type { Database, SqlValue, Table } from '../../db/sql.js';
import { EventRecords } from '../../outputs/events.js';
import { fitting, SizeRecords } from '../../outputs/sizes.js';
import { entryOf } from './entries.js';
import { MOST_INDEXED_LENGTH, readTexts, VERSION } from './task-texts.js';

interface Progress {
  after_event: number;
  before_seq: number;
}

/** A task to look at, and the progress once that is done. */
interface Pending {
  seq: number;
  progress: Progress;
}

/** What is next in line, and the progress once all of it is done. */
interface Lot {
  pending: Pending[];
  hasMore: boolean;
  progress: Progress;
}

const ENTRIES: Table = {
  name: 'search_entries',
  key: ['task_seq'],
  columns: { task_seq: 'integer', version: 'text', weights: 'text', terms: 'text' },
};
/** Some tens of milliseconds of work. */
const STEP = { tasks: 256, eventReads: 64, weight: 256 * 1024 };
/** To load this many bytes is about as much work as to index one. */
const LOADED_PER_INDEXED = 16;
const CHANGES = new Set(['submitted', ...ENDED_STATUSES, 'reviewed', 'landed']);

export function changesEntry(eventType: string): boolean {
  return CHANGES.has(eventType);
}

export class Indexer {
  private readonly events: EventRecords;
  private readonly sizes: SizeRecords;
  private underWay?: Promise<boolean>;

  constructor(private readonly database: Database) {
    this.events = new EventRecords(database);
    this.sizes = new SizeRecords(database.read);
  }

  async backlog(): Promise<{ isBehind: boolean; unreadEvents: number; lastEvent: number }> {
    const [progress, lastEvent] = await Promise.all([this.progress(), this.events.lastId()]);
    const unreadEvents = Math.max(0, lastEvent - progress.after_event);
    return { isBehind: unreadEvents > 0 || progress.before_seq > 0, unreadEvents, lastEvent };
  }

  /**
   * Does a bounded piece of the backlog, or joins the step that is under way, and resolves to whether it had to leave
   * some. Several hubs may do so at once.
   */
  step(): Promise<boolean> {
    this.underWay ??= this.indexNext().finally(() => {
      this.underWay = undefined;
    });
    return this.underWay;
  }

  /** Indexes what has happened until now, if `mostSteps` are enough. Resolves to whether the index is then whole. */
  async catchUp(mostSteps: number, between: () => Promise<void>): Promise<boolean> {
    const until = await this.events.lastId();
    for (let steps = 0; ; steps++) {
      const { after_event, before_seq } = await this.progress();
      if (after_event >= until) return before_seq === 0;
      if (steps === mostSteps) return false;
      await this.step();
      await between();
    }
  }

  private async progress(): Promise<Progress> {
    const [row] = await this.database.read.all<Progress>('SELECT after_event, before_seq FROM search_progress');
    return row as Progress;
  }

  private async indexNext(): Promise<boolean> {
    const from = await this.progress();
    const changed = await this.changedTasks(from);
    // Each step with room left takes old tasks too, so that a steady trickle of events does not starve them.
    const old = await this.oldTasks(changed.progress, STEP.tasks - changed.pending.length);
    const pending = [...changed.pending, ...old.pending];
    const stale = await this.staleAmong(pending.map(({ seq }) => seq));
    const weights = (await this.sizes.ofTasks(stale)).map(
      ([seq, bytes]) => [seq, Math.min(bytes, MOST_INDEXED_LENGTH) + bytes / LOADED_PER_INDEXED] as const,
    );
    const { keys } = fitting(weights, STEP.weight);
    const firstLeft = pending.findIndex(({ seq }) => seq === stale[keys.length]);
    const to = firstLeft < 0 ? old.progress : (pending[firstLeft - 1] as Pending).progress;
    if (to.after_event === from.after_event && to.before_seq === from.before_seq) return false;
    const rows = (await readTexts(this.database.read, keys)).flatMap((texts) => {
      const entry = entryOf(texts);
      return entry ? [[texts.seq, texts.version, entry.weights, entry.terms]] : [];
    });
    await this.store(from, to, keys, rows);
    return firstLeft >= 0 || changed.hasMore || old.hasMore;
  }

  private async changedTasks(from: Progress): Promise<Lot> {
    const changes: { id: number; taskId: string }[] = [];
    let reached = from.after_event;
    let hasMore = true;
    for (let reads = 0; hasMore && reads < STEP.eventReads && changes.length <= STEP.tasks; reads++) {
      const page = await this.events.after(reached, ANY_ROOM);
      for (const { id, type, task_id } of page.events)
        if (task_id && changesEntry(type)) changes.push({ id, taskId: task_id });
      ({ reached, hasMore } = page);
    }
    const [firstLeft] = changes.splice(STEP.tasks);
    const progress = { ...from, after_event: firstLeft ? firstLeft.id - 1 : reached };
    hasMore ||= firstLeft !== undefined;
    if (changes.length === 0) return { pending: [], hasMore, progress };
    const rows = await this.database.read.all<{ task_id: string; task_seq: number }>(
      'SELECT task_id, task_seq FROM task_ids WHERE task_id = ANY(?)',
      changes.map(({ taskId }) => taskId),
    );
    const seqs = new Map(rows.map(({ task_id, task_seq }) => [task_id, task_seq]));
    const pending = changes.flatMap(({ id, taskId }) => {
      const seq = seqs.get(taskId);
      return seq === undefined ? [] : { seq, progress: { ...from, after_event: id } };
    });
    return { pending, hasMore, progress };
  }

  private async oldTasks(from: Progress, most: number): Promise<Lot> {
    if (from.before_seq === 0 || most === 0) return { pending: [], hasMore: from.before_seq > 0, progress: from };
    const query = 'SELECT seq FROM tasks WHERE seq < ? ORDER BY seq DESC LIMIT ?';
    const rows = await this.database.read.all<{ seq: number }>(query, from.before_seq, most);
    const pending = rows.map(({ seq }) => ({ seq, progress: { ...from, before_seq: seq } }));
    const last = pending[most - 1];
    return { pending, hasMore: last !== undefined, progress: last?.progress ?? { ...from, before_seq: 0 } };
  }

  /** In the order given, and each once. */
  private async staleAmong(seqs: readonly number[]): Promise<number[]> {
    if (seqs.length === 0) return [];
    const rows = await this.database.read.all<{ seq: number }>(
      `SELECT seq FROM tasks WHERE seq = ANY(?)
       AND ${VERSION} <> COALESCE((SELECT version FROM search_entries WHERE task_seq = seq), '')`,
      seqs,
    );
    const stale = new Set(rows.map(({ seq }) => seq));
    return [...new Set(seqs)].filter((seq) => stale.has(seq));
  }

  /** Stores nothing if another hub has moved on meanwhile, since its entries may be newer. */
  private store(from: Progress, to: Progress, seqs: readonly number[], rows: readonly SqlValue[][]): Promise<void> {
    return this.database.write(async (sql) => {
      const advance =
        'UPDATE search_progress SET after_event = ?, before_seq = ? WHERE after_event = ? AND before_seq = ?';
      const moved = await sql.run(advance, to.after_event, to.before_seq, from.after_event, from.before_seq);
      if (moved === 0 || seqs.length === 0) return;
      await sql.run('DELETE FROM search_entries WHERE task_seq = ANY(?)', seqs);
      // Retention may have removed a task since it was read.
      const left = await sql.all<{ seq: number }>('SELECT seq FROM tasks WHERE seq = ANY(?)', seqs);
      const kept = new Set<unknown>(left.map(({ seq }) => seq));
      await sql.save([{ action: 'insert', table: ENTRIES, rows: rows.filter(([seq]) => kept.has(seq)) }]);
    });
  }
}

// The index for a part of an id. Eight hex digits in a row are either an id's first group, which the ids' own index
// finds, or they lie in its last group of twelve. There they always include the middle four, the id's `core`.
// Cores are random, so a commit that indexed its own tasks would write a page for each. The sweep indexes many at once,
// and a search reads the few that it has yet to reach.
import type { UnitOfWork } from '../commit/unit-of-work.js';
import type { Sql } from '../db/sql.js';

const CORE = { start: 28, length: 4 };
const CORE_IN_SQL = `substr(id, ${CORE.start + 1}, ${CORE.length})`;
/** Fewer are left for later, and more for the next sweep, which then follows at once. */
const SEQS_PER_STEP = { least: 500, most: 20_000 };

export function eightDigitsOf(part: string): string | undefined {
  return /[0-9a-f]{8}/.exec(part)?.[0];
}

/** An id whose last group holds those eight digits has one of these cores. */
export function possibleCores(digits: string): string[] {
  return [...new Set([0, 1, 2, 3, 4].map((start) => digits.slice(start, start + CORE.length)))];
}

/** Flush first. */
export async function indexShortIds(unit: UnitOfWork): Promise<void> {
  const { change, sql } = unit;
  const { indexedTaskSeq = 0, lastTaskSeq } = change.meta;
  if (lastTaskSeq - indexedTaskSeq < SEQS_PER_STEP.least) return;
  // Tasks may yet be stored under seqs that are set aside. Retention leaves wide gaps.
  const [next] = await sql.all<{ reserved: number | null; stored: number | null }>(
    'SELECT (SELECT min(first_seq) FROM reservations) AS reserved, (SELECT min(seq) FROM tasks WHERE seq > ?) AS stored',
    indexedTaskSeq,
  );
  const stepEnd = (next?.stored ?? lastTaskSeq) + SEQS_PER_STEP.most;
  const last = Math.min(lastTaskSeq, stepEnd, (next?.reserved ?? Number.POSITIVE_INFINITY) - 1);
  if (last <= indexedTaskSeq) return;
  const rows = `SELECT ${CORE_IN_SQL}, seq FROM tasks WHERE seq > ? AND seq <= ? ORDER BY 1, 2`;
  await sql.run(`INSERT INTO short_ids (core, task_seq) ${rows}`, indexedTaskSeq, last);
  change.meta.indexedTaskSeq = last;
  unit.markChanged();
  if (last === stepEnd) change.sweepBy(change.now);
}

/** Call it before the tasks are deleted. */
export async function unindexShortIds(sql: Sql, seqs: readonly number[]): Promise<void> {
  const keys = `SELECT ${CORE_IN_SQL}, seq FROM tasks WHERE seq = ANY(?)`;
  await sql.run(`DELETE FROM short_ids WHERE (core, task_seq) IN (${keys})`, seqs);
}

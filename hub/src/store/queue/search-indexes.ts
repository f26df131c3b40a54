// The indexes that a filter's matches are all in. An index may offer tasks that do not match.
import { isTaskId } from '../../../../shared/src/batch-plan.js';
import type { TaskFilter } from '../../../../shared/src/queries.js';
import { TASK_STATUSES } from '../../../../shared/src/statuses.js';
import { decodeMeta } from '../commit/rows.js';
import { ANY_RUNNER_MARK, agentMark, blockOf, runnerMark, SEQS_PER_BLOCK } from '../commit/task-marks.js';
import { PAST_THE_END } from '../db/page.js';
import type { Database, SqlParam } from '../db/sql.js';
import { labelKey } from './keys.js';
import { eightDigitsOf, possibleCores } from './short-ids.js';

type Reader = Database['read'];

export interface SearchFilter extends TaskFilter {
  /** With `batch_id`: also the steps of its threads that came after it. */
  with_follow_ups?: boolean;
  /** Only work that has no verdict, and needs no attention. */
  unreviewed?: boolean;
}

/** From `low` up to, but not including, `high`. */
export interface Range {
  low: number;
  high: number;
}

/** The highest seqs that it has in the range: `size` of them or more, unless it has fewer. */
type LookUp = (range: Range, size: number) => Promise<number[]>;
/** Each match is found by one of its look-ups. */
export type Index = LookUp[];

const IN_STATUS = `SELECT seq FROM tasks WHERE status = ? AND status <> 'completed' AND seq >= ? AND seq < ?
  ORDER BY seq DESC LIMIT ?`;
const WITH_LABEL = `SELECT task_seq AS seq FROM labels WHERE label = ? AND task_seq >= ? AND task_seq < ?
  ORDER BY task_seq DESC LIMIT ?`;
const WITH_ID = 'SELECT task_seq AS seq FROM task_ids WHERE task_id = ? AND task_seq >= ? AND task_seq < ? LIMIT ?';
const ANY_TASK = 'SELECT seq FROM tasks WHERE seq >= ? AND seq < ? ORDER BY seq DESC LIMIT ?';
export const WITH_ATTENTION_QUERY = `SELECT seq FROM tasks WHERE attention IS NOT NULL AND seq >= ? AND seq < ?
  ORDER BY seq DESC LIMIT ?`;
export const UNREVIEWED_QUERY = `SELECT seq FROM tasks WHERE unreviewed IS NOT NULL AND seq >= ? AND seq < ?
  ORDER BY seq DESC LIMIT ?`;
export const WITH_CORE_QUERY = `SELECT task_seq AS seq FROM short_ids WHERE core = ? AND task_seq >= ? AND task_seq < ?
  ORDER BY task_seq DESC LIMIT ?`;
export const WITH_MARK_QUERY = `SELECT block FROM task_marks WHERE mark = ? AND block >= ? AND block <= ?
  ORDER BY block DESC LIMIT ?`;
// The sum keeps a planner from looking for these through an index on seqs.
export const WITH_FIRST_GROUP_QUERY =
  'SELECT min(task_seq + 0) AS low, max(task_seq + 0) + 1 AS high FROM task_ids WHERE task_id >= ? AND task_id <= ?';

export function labelKeys(filter: TaskFilter): string[] {
  return (filter.label ?? []).map((label) => {
    const colon = label.indexOf(':');
    return labelKey(label.slice(0, colon), label.slice(colon + 1));
  });
}

function byQuery(read: Reader, text: string, ...params: SqlParam[]): LookUp {
  return async ({ low, high }, size) =>
    (await read.all<{ seq: number }>(text, ...params, low, high, size)).map(({ seq }) => seq);
}

function allWithin(read: Reader, bounds: Range): LookUp {
  return async ({ low, high }, size) => {
    const range = { low: Math.max(low, bounds.low), high: Math.min(high, bounds.high) };
    return range.low < range.high ? byQuery(read, ANY_TASK)(range, size) : [];
  };
}

function byMark(read: Reader, mark: string): LookUp {
  return async ({ low, high }, size) => {
    // The range may cut the first block short.
    const blocks = Math.ceil(size / SEQS_PER_BLOCK) + 1;
    const rows = await read.all<{ block: number }>(WITH_MARK_QUERY, mark, blockOf(low), blockOf(high - 1), blocks);
    return rows
      .flatMap(({ block }) => Array.from({ length: SEQS_PER_BLOCK }, (_, place) => block * SEQS_PER_BLOCK + place))
      .filter((seq) => seq >= low && seq < high);
  };
}

async function indexOfDigits(read: Reader, digits: string): Promise<Index> {
  const [lowest, highest] = [`${digits}-0000-0000-0000-000000000000`, `${digits}-ffff-ffff-ffff-ffffffffffff`];
  const [[meta], [first]] = await Promise.all([
    read.all<{ state: string }>('SELECT state FROM meta'),
    read.all<{ low: number | null; high: number | null }>(WITH_FIRST_GROUP_QUERY, lowest, highest),
  ]);
  const { indexedTaskSeq = 0 } = decodeMeta(meta?.state ?? '{}');
  return [
    allWithin(read, { low: indexedTaskSeq + 1, high: PAST_THE_END }),
    allWithin(read, { low: first?.low ?? 0, high: first?.high ?? 0 }),
    ...possibleCores(digits).map((core) => byQuery(read, WITH_CORE_QUERY, core)),
  ];
}

export async function indexesOf(read: Reader, filter: SearchFilter): Promise<Index[]> {
  const indexes = labelKeys(filter).map((key): Index => [byQuery(read, WITH_LABEL, key)]);
  const { attention, agent, runner, id = '' } = filter;
  if (attention) indexes.push([byQuery(read, WITH_ATTENTION_QUERY)]);
  if (filter.unreviewed) indexes.push([byQuery(read, UNREVIEWED_QUERY)]);
  if (agent !== undefined) indexes.push([byMark(read, agentMark(agent))]);
  if (runner !== undefined) indexes.push([runnerMark(runner), ANY_RUNNER_MARK].map((mark) => byMark(read, mark)));
  const idPart = id.toLowerCase();
  const digits = eightDigitsOf(idPart);
  if (isTaskId(idPart)) indexes.push([byQuery(read, WITH_ID, idPart)]);
  else if (digits) indexes.push(await indexOfDigits(read, digits));
  const statuses = new Set(filter.status ?? TASK_STATUSES);
  // A completed task has no failure.
  if (filter.failure_code !== undefined) statuses.delete('completed');
  if (!statuses.has('completed')) indexes.push([...statuses].map((status) => byQuery(read, IN_STATUS, status)));
  return indexes;
}

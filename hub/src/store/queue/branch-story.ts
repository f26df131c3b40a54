// What a sidecar needs to know to add to a named branch, which a person may have rewritten, merged or deleted.
import type { PushedWork, Story } from '../../../../shared/src/landing.js';
import { sourceIds } from '../../core/lineage.js';
import type { AttemptId, Start, TaskState } from '../../core/model.js';
import { parseResult, parseSpec } from '../../memory/packed-json.js';
import { LOADED_WEIGHT, type Room } from '../../memory/room.js';
import { closedAttempt } from '../commit/rows.js';
import type { Sql } from '../db/sql.js';
import { findManifest } from '../outputs/checkpoints.js';
import { SizeRecords } from '../outputs/sizes.js';
import { earlierSteps, mergedSources, withLaterSteps } from './threads.js';

const MOST = { sources: 200, attemptsRead: 100, pushes: 10 };

type Reader = Pick<Sql, 'all'>;

interface TaskRow {
  seq: number;
  id: string;
  state: string;
}

const tasksAt = (sql: Reader, seqs: readonly number[]): Promise<TaskRow[]> =>
  sql.all<TaskRow>('SELECT seq, id, state FROM tasks WHERE seq = ANY(?) ORDER BY seq', seqs);

/** The tasks of `works`, and those whose work they started from, directly or not. */
async function builtOn(sql: Reader, works: readonly AttemptId[]): Promise<number[]> {
  const reached = new Map(works.map((work) => [`${work.taskSeq}.${work.generation}`, work]));
  for (const { taskSeq, generation } of reached.values()) {
    const start = (await closedAttempt(sql, { taskSeq, generation }))?.start;
    for (const source of start ? await mergedSources(sql, taskSeq, start) : []) {
      if (reached.size <= MOST.sources) reached.set(`${source.taskSeq}.${source.generation}`, source);
    }
  }
  return [...reached.values()].map(({ taskSeq }) => taskSeq);
}

/** Nothing unless the attempt's work went to `branch`, by its own push or by a landing with a pull request. */
async function pushOf(sql: Reader, task: TaskRow, generation: number, branch: string): Promise<PushedWork | undefined> {
  const state: TaskState = JSON.parse(task.state);
  const proposed = state.generation === generation ? state.pullRequest : undefined;
  const [row] = await sql.all<{ body: string | null }>(
    proposed
      ? 'SELECT spec AS body FROM specs WHERE task_seq = ?'
      : 'SELECT result AS body FROM attempts WHERE task_seq = ? AND generation = ?',
    ...(proposed ? [task.seq] : [task.seq, generation]),
  );
  if (!row?.body) return undefined;
  const went = proposed
    ? { branch: parseSpec(row.body).workspace?.branch, pull_request: proposed }
    : parseResult(row.body);
  if (went.branch !== branch) return undefined;
  const work = (await findManifest(sql, { taskSeq: task.seq, generation }))?.work;
  if (!work) return undefined;
  const { base_commit, commit, local } = work;
  return { task_id: task.id, generation, base_commit, commit, local, pull_request: went.pull_request ?? undefined };
}

async function pushesOf(sql: Reader, tasks: readonly TaskRow[], branch: string, room: Room): Promise<PushedWork[]> {
  const attempts = await sql.all<{ task_seq: number; generation: number }>(
    `SELECT task_seq, generation FROM attempts WHERE task_seq = ANY(?) AND result IS NOT NULL
     ORDER BY task_seq DESC, generation DESC LIMIT ?`,
    tasks.map(({ seq }) => seq),
    MOST.attemptsRead,
  );
  const pushes: PushedWork[] = [];
  const held = room.bytes;
  for (const { task_seq: taskSeq, generation } of attempts) {
    const task = tasks.find(({ seq }) => seq === taskSeq) as TaskRow;
    if (pushes[0]?.task_id === task.id) continue;
    // They are read one at a time.
    const { bodies, manifests } = await new SizeRecords(sql).ofWork({ taskSeq, generation });
    await room.resize(Math.max(room.bytes, held + (bodies + manifests) * LOADED_WEIGHT));
    const push = await pushOf(sql, task, generation, branch);
    if (push && pushes.unshift(push) === MOST.pushes) break;
  }
  return pushes;
}

/** `start` is that of the open attempt, which makes `work` or lands it. */
export async function branchStoryOf(
  sql: Reader,
  work: AttemptId,
  { branch, start, isLanding }: { branch: string; start: Start; isLanding: boolean },
  room: Room,
): Promise<Pick<Story, 'sources' | 'pushed' | 'later_steps'>> {
  const thread = new Set([work.taskSeq, ...(await earlierSteps(sql, work.taskSeq))]);
  const tasks = await tasksAt(sql, [...new Set([...thread, ...(await builtOn(sql, sourceIds(start)))])]);
  const later = isLanding ? await tasksAt(sql, (await withLaterSteps(sql, [work.taskSeq])).slice(1)) : undefined;
  return {
    sources: tasks.filter(({ seq }) => !thread.has(seq)).map(({ id }) => id),
    pushed: await pushesOf(sql, tasks, branch, room),
    later_steps: later?.map(({ id }) => id),
  };
}

import type { Checkpoint, Manifest } from '../../../../shared/src/checkpoint.js';
import type { PendingPush } from '../../../../shared/src/landing.js';
import type { AttemptRef } from '../../../../shared/src/messages.js';
import { Refusal } from '../../../../shared/src/problem.js';
import type { PageQuery } from '../../../../shared/src/queries.js';
import { isEnded, type TaskStatus } from '../../../../shared/src/statuses.js';
import type { Attempt, Page, Task } from '../../../../shared/src/task.js';
import { clearAttention, isOpenDeadLetter } from '../../core/attention.js';
import { takeHeard } from '../../core/dialogue.js';
import { recordPush } from '../../core/landing.js';
import { isCheckpointLate } from '../../core/lineage.js';
import type { AttemptRecord, TaskRecord } from '../../core/model.js';
import { asHeld } from '../../core/revival.js';
import { takeSavedUsage } from '../../core/spend.js';
import { cancelTask } from '../../core/task-control.js';
import { attemptView } from '../../core/views.js';
import { parseResult } from '../../memory/packed-json.js';
import type { StoreContext } from '../commit/context.js';
import { closedAttempt } from '../commit/rows.js';
import { unmarkEmptyBlocks } from '../commit/task-marks.js';
import { notFound, type UnitOfWork } from '../commit/unit-of-work.js';
import { numericCursor } from '../db/page.js';
import { checkpointView, findCheckpoints, storeCheckpoint } from '../outputs/checkpoints.js';
import type { TaskStore } from '../store.js';
import { cancelledDependents } from './cancelled-dependents.js';
import { landTask } from './land-task.js';
import { purgeTasks } from './purge.js';
import { retryAll, retryOne } from './retry-tasks.js';
import { storeVerdict } from './review-task.js';
import { unindexShortIds } from './short-ids.js';
import { showTask, showTasks } from './show-tasks.js';
import { previewTask, submitTasks } from './submit-tasks.js';
import { listMessages, storeMessage } from './task-messages.js';

/** Each may carry a result of megabytes. */
const ATTEMPTS_PER_PAGE = 50;

async function listAttempts(unit: UnitOfWork, id: string, { limit, cursor }: PageQuery): Promise<Page<Attempt>> {
  const after = numericCursor(cursor, 0);
  const task = await unit.requireTask(id);
  // Generations have no gaps, so a page is a range of them.
  const last = Math.min(task.state.generation, after + Math.min(limit, ATTEMPTS_PER_PAGE));
  await unit.flush();
  const rows = await unit.sql.all<{ generation: number; state: string; result: string | null }>(
    'SELECT generation, state, result FROM attempts WHERE task_seq = ? AND generation > ? AND generation <= ?',
    task.seq,
    after,
    last,
  );
  const saved = await findCheckpoints(unit.sql, task.seq, after + 1, last);
  const checkpoints = new Map(saved.map((each) => [each.generation, checkpointView(each)]));
  const views = new Map<number, Attempt>();
  const show = (attempt: AttemptRecord, result?: string | null): void =>
    void views.set(
      attempt.generation,
      attemptView(attempt, result ? parseResult(result) : undefined, checkpoints.get(attempt.generation)),
    );
  for (const { state, result } of rows) show(JSON.parse(state), result);
  for (const open of unit.change.fleet.attemptsOf(id))
    if (open.generation > after && open.generation <= last) show(open);
  const items = [...views.values()].sort((first, second) => first.generation - second.generation);
  return { items, next_cursor: last < task.state.generation ? String(last) : null };
}

/** The attempt as it stands, open or closed. */
export async function findAttempt(
  unit: UnitOfWork,
  task: TaskRecord,
  generation: number,
): Promise<AttemptRecord | undefined> {
  const open = unit.change.fleet.findAttempt(task.id, generation);
  if (open || generation > task.state.generation) return open;
  await unit.flush();
  return closedAttempt(unit.sql, { taskSeq: task.seq, generation });
}

async function attemptOf(unit: UnitOfWork, ref: AttemptRef): ReturnType<TaskStore['attempt']> {
  const task = (await unit.loadTasksById([ref.task_id])).get(ref.task_id);
  const attempt = task && (await findAttempt(unit, task, ref.generation));
  return attempt && asHeld(task, attempt);
}

export async function requireAttempt(unit: UnitOfWork, ref: AttemptRef): Promise<[TaskRecord, AttemptRecord]> {
  const task = await unit.requireTask(ref.task_id);
  const attempt = await findAttempt(unit, task, ref.generation);
  if (!attempt) throw new Refusal('not_found', `task ${ref.task_id} has no attempt ${ref.generation}`);
  return [task, attempt];
}

async function storePush(unit: UnitOfWork, ref: AttemptRef, push: PendingPush | null): Promise<void> {
  const [task, attempt] = await requireAttempt(unit, ref);
  if (task.state.lands) await unit.loadWorkOf(task.state.lands);
  recordPush(unit.change, task, attempt, push);
}

async function saveCheckpoint(unit: UnitOfWork, ref: AttemptRef, manifest: Manifest): Promise<Checkpoint> {
  const { change, sql } = unit;
  const [task, attempt] = await requireAttempt(unit, ref);
  const checkpoint = {
    generation: ref.generation,
    savedAt: change.now,
    isLate: isCheckpointLate(task, attempt),
    manifest,
  };
  const stored = await storeCheckpoint(sql, task.seq, checkpoint);
  if (manifest.usage) takeSavedUsage(change, task, attempt, manifest.usage);
  if (manifest.heard && !stored.isLate) takeHeard(change, task, attempt, manifest.heard);
  unit.markChanged();
  return checkpointView(stored);
}

/** The tasks that each of `seqs` is kept for: those that name it, and may yet run. */
export const HEIRS_QUERY = `SELECT needed_seq, task_seq FROM dependencies
  WHERE needed_seq = ANY(?) AND (SELECT status FROM tasks WHERE seq = task_seq) <> 'completed'`;

/** Leaves out those that a task which stays may yet need, directly or through others. */
async function withoutNeeded({ sql }: UnitOfWork, old: readonly TaskRecord[]): Promise<TaskRecord[]> {
  const going = new Set(old.map((task) => task.seq));
  const rows = going.size > 0 ? await sql.all<{ needed_seq: number; task_seq: number }>(HEIRS_QUERY, [...going]) : [];
  // A task is newer than those that it names, so its own fate is known by the time that theirs is decided.
  rows.sort((first, second) => second.needed_seq - first.needed_seq);
  for (const { needed_seq, task_seq } of rows) if (!going.has(task_seq)) going.delete(needed_seq);
  return old.filter((task) => going.has(task.seq));
}

async function forget(unit: UnitOfWork, seqs: readonly number[], endedBefore: number): Promise<number> {
  const { change, sql } = unit;
  await unit.flush();
  const old = (await unit.loadTasks(seqs)).filter((task) => {
    // A verdict starts the time again, so that one given by mistake can still be changed.
    const settledAt = task.state.review?.at ?? task.finishedAt ?? 0;
    const isOld = isEnded(task.status) && !isOpenDeadLetter(task) && settledAt < endedBefore;
    return isOld && task.dueAt === null && change.fleet.attemptsOf(task.id).length === 0;
  });
  const expired = await withoutNeeded(unit, old);
  if (expired.length === 0) return 0;
  for (const task of expired) {
    clearAttention(change, task);
    change.meta.counts[task.status]--;
    change.tasks.delete(task.seq);
  }
  const expiredSeqs = expired.map((task) => task.seq);
  await unindexShortIds(sql, expiredSeqs);
  await purgeTasks(sql, expiredSeqs);
  await sql.run('DELETE FROM waits WHERE task_seq = ANY(?)', expiredSeqs);
  await unmarkEmptyBlocks(sql, expiredSeqs);
  unit.markChanged();
  return expired.length;
}

export function createTaskStore(context: StoreContext): TaskStore {
  const { committer, database } = context;
  const control = (id: string, act: (unit: UnitOfWork, task: TaskRecord) => unknown): Promise<Task> =>
    committer.writeAndAnswer(async (unit) => {
      const task = await unit.requireTask(id);
      await act(unit, task);
      return task;
    }, showTask);
  return {
    submit: (inputs, submittedBy) => submitTasks(context, inputs, submittedBy),
    preview: (input, submitter) => previewTask(context, input, submitter),
    get: (id) => committer.inspect(async (unit) => showTask(unit, await unit.requireTask(id))),
    getMany: async (seqs, options) =>
      seqs.length === 0 ? [] : committer.inspect(async (unit) => showTasks(unit, await unit.loadTasks(seqs), options)),
    async locate(id) {
      const query = 'SELECT seq, status, state FROM task_ids JOIN tasks ON seq = task_seq WHERE task_id = ?';
      const [row] = await database.read.all<{ seq: number; status: TaskStatus; state: string }>(query, id);
      if (!row) throw notFound('task', id);
      return { seq: row.seq, status: row.status, generation: JSON.parse(row.state).generation };
    },
    attempts: (id, page) => committer.inspect((unit) => listAttempts(unit, id, page)),
    attempt: (ref) => committer.inspect((unit) => attemptOf(unit, ref)),
    cancel: (id) => control(id, (unit, task) => cancelTask(unit.change, task)),
    tell: (id, input, by) => committer.write((unit) => storeMessage(unit, id, { ...input, by })),
    messages: (id) => committer.inspect((unit) => listMessages(unit, id)),
    saveCheckpoint: (ref, manifest) => committer.write((unit) => saveCheckpoint(unit, ref, manifest)),
    retry: (id, options = {}) => control(id, (unit, task) => retryOne(unit, task, options)),
    review: (id, input, by) => control(id, (unit, task) => storeVerdict(unit, task, input, by)),
    land: (id, input, by) =>
      committer.writeAndAnswer(
        async (unit) => landTask(unit, await unit.requireTask(id), { input, by, newId: context.newId }),
        async (unit, { landing, created }) => ({ task: await showTask(unit, landing), created }),
      ),
    recordPush: (ref, push) => committer.write((unit) => storePush(unit, ref, push)),
    retryMany: (seqs, options = {}, statuses) =>
      committer.write(async (unit) => {
        const tasks = (await unit.loadTasks(seqs)).filter(({ status }) => statuses?.includes(status) ?? true);
        const isPassedOver = ({ state }: TaskRecord): boolean => statuses !== undefined && state.review !== undefined;
        const chosen = tasks.filter((task) => !isPassedOver(task));
        return {
          ...(await retryAll(unit, chosen, options)),
          passedOver: tasks.filter(isPassedOver).map(({ id }) => id),
        };
      }),
    cancelledDependents: (seqs, options) => cancelledDependents(database.read, seqs, options?.evenWithVerdict),
    forget: (seqs, endedBefore) => committer.write((unit) => forget(unit, seqs, endedBefore)),
  };
}

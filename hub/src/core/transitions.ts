// queued → assigned → running → an ended status, and back to queued by a requeue or a retry.
// Every change of status goes through here, which keeps the counts of the store and of each batch.
import { parseDuration } from '../../../shared/src/duration.js';
import type { EndedStatus, TaskStatus } from '../../../shared/src/statuses.js';
import { clearAttention, raiseAttention } from './attention.js';
import { holdForCap } from './cap.js';
import type { Change } from './change.js';
import { count } from './meta.js';
import type { BatchRecord, TaskRecord } from './model.js';
import { batchView, taskNews } from './views.js';

const ROOM_WAIT_MS = { least: 10_000, most: 10 * 60_000 };

export function startBatchClock(change: Change, batch: BatchRecord): void {
  const { timeout } = batch.state;
  batch.finishedAt = null;
  batch.state.timedOut = false;
  batch.dueAt = timeout === null ? null : change.now + parseDuration(timeout);
  if (batch.dueAt !== null) change.sweepBy(batch.dueAt);
}

export function setStatus(change: Change, task: TaskRecord, status: TaskStatus): void {
  const batch = change.editBatch(task);
  // Both are for the result with which it ended.
  clearAttention(change, task);
  if (task.state.review) task.state.review = undefined;
  if (task.state.question) task.state.question = undefined;
  if (task.state.awaitsBudget) task.state.awaitsBudget = undefined;
  change.meta.counts[task.status]--;
  change.meta.counts[status]++;
  if (batch) {
    batch.state.counts[task.status]--;
    batch.state.counts[status]++;
    if (status === 'queued' && batch.finishedAt !== null) startBatchClock(change, batch);
  }
  task.status = status;
  task.routeKey = null;
  task.dueAt = null;
  task.state.revivable = undefined;
  change.writes.tasks.add(task);
}

/** The longer that it has waited, the less often it asks, so that many such tasks do not keep the sweep busy. */
function awaitRoom(change: Change, task: TaskRecord): void {
  const waitMs = Math.min(Math.max((change.now - task.createdAt) / 2, ROOM_WAIT_MS.least), ROOM_WAIT_MS.most);
  task.state.awaitsRoom = true;
  task.routeKey = null;
  task.dueAt = change.now + Math.round(waitMs);
  change.sweepBy(task.dueAt);
}

/** Makes a queued task ready, unless its dependencies, its question, its time or its batch's cap hold it back. */
export function readyIfDue(change: Change, task: TaskRecord): void {
  const { state } = task;
  change.writes.tasks.add(task);
  if (state.awaitsBudget) state.awaitsBudget = undefined;
  if (state.waitsFor || state.awaitsStopOf !== undefined || state.question) return;
  if (state.notBefore !== undefined && state.notBefore > change.now) {
    task.dueAt = state.notBefore;
    change.sweepBy(state.notBefore);
    return;
  }
  if (holdForCap(change, task)) return;
  if (!change.routes.hasRoomFor(task)) {
    awaitRoom(change, task);
    return;
  }
  const known = change.routes.all.size;
  const route = change.routes.admit(task);
  if (change.routes.all.size > known) change.newRoutes.set(route, new Set());
  change.newRoutes.get(route)?.add(task);
  change.writes.routes.add(route);
  task.routeKey = route.key;
  task.dueAt = null;
  state.notBefore = undefined;
  state.awaitsRoom = undefined;
  state.readyAt = change.now;
}

function endBatchIfDone(change: Change, batch: BatchRecord): void {
  const { queued, assigned, running } = batch.state.counts;
  if (queued + assigned + running > 0) return;
  batch.finishedAt = change.now;
  batch.dueAt = null;
  change.event({ type: 'batch_ended', batch_id: batch.id });
  change.webhook('batch.ended', () => batchView(batch, change.now));
}

/** For a task that has ended. */
export function tellDependents(change: Change, task: TaskRecord): void {
  if (!task.state.hasDependents) return;
  task.state.notifiedUpTo = 0;
  task.dueAt = change.now;
  change.writes.tasks.add(task);
  change.toPropagate.add(task);
}

export function endTask(change: Change, task: TaskRecord, status: EndedStatus): void {
  const { state } = task;
  setStatus(change, task, status);
  task.finishedAt = change.now;
  state.setbacks = undefined;
  state.readyAt = undefined;
  const succeeded = status === 'completed' || status === 'partial_pass';
  if (status === 'completed') state.failure = undefined;
  if (state.lands) {
    if (succeeded) state.lands.pending = undefined;
    change.endedLandings.set(task, state.lands);
  }
  raiseAttention(change, task);
  if (status !== 'cancelled') count(change, succeeded ? 'completed' : 'failed', 1);
  change.taskEvent(task, status, state.failure && { failure: state.failure });
  change.webhook('task.ended', () => taskNews(task));
  tellDependents(change, task);
  const batch = change.editBatch(task);
  if (batch) endBatchIfDone(change, batch);
}

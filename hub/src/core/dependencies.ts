import { isEnded } from '../../../shared/src/statuses.js';
import type { Change } from './change.js';
import type { TaskRecord } from './model.js';
import { endTask, readyIfDue } from './transitions.js';

export function describeTask(task: TaskRecord): string {
  return task.state.name === undefined ? task.id : `${JSON.stringify(task.state.name)} (${task.id})`;
}

export function hasFailedItsDependents(task: TaskRecord): boolean {
  return isEnded(task.status) && task.status !== 'completed';
}

/** The message is stored, so it must stay true when `dependency` is retried. */
function failDependent(change: Change, task: TaskRecord, dependency: TaskRecord): void {
  task.state.failure = {
    code: 'dependency_failed',
    class: 'deterministic',
    message: `It was cancelled because ${describeTask(dependency)} had ended as ${dependency.status}. Retry it once each task that it depends on is queued again or completed`,
  };
  endTask(change, task, 'cancelled');
}

function markNeeded(change: Change, dependency: TaskRecord): void {
  if (dependency.state.hasDependents) return;
  dependency.state.hasDependents = true;
  change.writes.tasks.add(dependency);
}

/** Has a queued task wait for those of `dependencies` that are not completed. */
export function awaitDependencies(change: Change, task: TaskRecord, dependencies: readonly TaskRecord[]): void {
  const unfinished = dependencies.filter((dependency) => dependency.status !== 'completed');
  task.state.waitsFor = unfinished.length > 0 ? unfinished.map((dependency) => dependency.seq) : undefined;
  for (const dependency of unfinished) markNeeded(change, dependency);
  const failed = unfinished.find(hasFailedItsDependents);
  if (failed) failDependent(change, task, failed);
  else readyIfDue(change, task);
}

/** Whether the task's work may yet change: it is unfinished, or a cancelled attempt has yet to stop and deliver. */
export function isUnsettled({ fleet }: Change, { id, status }: TaskRecord): boolean {
  return !isEnded(status) || (status !== 'completed' && fleet.attemptsOf(id).length > 0);
}

/** Takes a queued task off its route until `source` has settled, however that ends. */
export function awaitStop(change: Change, task: TaskRecord, source: TaskRecord): void {
  markNeeded(change, source);
  task.state.awaitsStopOf = source.seq;
  task.routeKey = null;
  change.writes.tasks.add(task);
}

/** Tells `task` that `dependency` has ended. Telling it twice changes nothing. */
export function passOnEnd(change: Change, task: TaskRecord, dependency: TaskRecord): void {
  const { state } = task;
  const position = state.waitsFor?.indexOf(dependency.seq) ?? -1;
  const hasStopped = state.awaitsStopOf === dependency.seq && !isUnsettled(change, dependency);
  const isMet = position >= 0 && dependency.status === 'completed';
  if (position >= 0 && !isMet && task.status === 'queued') failDependent(change, task, dependency);
  if (!isMet && !hasStopped) return;
  if (hasStopped) state.awaitsStopOf = undefined;
  if (isMet) state.waitsFor?.splice(position, 1);
  if (state.waitsFor?.length === 0) state.waitsFor = undefined;
  change.writes.tasks.add(task);
  if (task.status === 'queued') readyIfDue(change, task);
}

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

function failDependent(change: Change, task: TaskRecord, dependency: TaskRecord): void {
  task.state.failure = {
    code: 'dependency_failed',
    class: 'deterministic',
    message: `It depends on ${describeTask(dependency)}, which ended as ${dependency.status}. Retry that task, then this one`,
  };
  endTask(change, task, 'cancelled');
}

/** Has a queued task wait for those of `dependencies` that are not completed. */
export function awaitDependencies(change: Change, task: TaskRecord, dependencies: readonly TaskRecord[]): void {
  const unfinished = dependencies.filter((dependency) => dependency.status !== 'completed');
  task.state.waitsFor = unfinished.length > 0 ? unfinished.map((dependency) => dependency.seq) : undefined;
  for (const dependency of unfinished) {
    if (dependency.state.hasDependents) continue;
    dependency.state.hasDependents = true;
    change.writes.tasks.add(dependency);
  }
  const failed = unfinished.find(hasFailedItsDependents);
  if (failed) failDependent(change, task, failed);
  else readyIfDue(change, task);
}

/** Tells `task` that `dependency` has ended. Telling it twice changes nothing. */
export function passOnEnd(change: Change, task: TaskRecord, dependency: TaskRecord): void {
  const { waitsFor } = task.state;
  const position = waitsFor?.indexOf(dependency.seq) ?? -1;
  if (!waitsFor || position < 0) return;
  if (dependency.status !== 'completed') {
    if (task.status === 'queued') failDependent(change, task, dependency);
    return;
  }
  waitsFor.splice(position, 1);
  if (waitsFor.length === 0) task.state.waitsFor = undefined;
  change.writes.tasks.add(task);
  if (task.status === 'queued') readyIfDue(change, task);
}

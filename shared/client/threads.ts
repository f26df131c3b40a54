// How the CLI and the dashboard read a task and its follow-ups as one, so that the two agree.
import type { Usage } from '../src/result.js';
import type { Task } from '../src/task.js';
import { addUsage, NO_USAGE } from '../src/usage.js';

/** The steps that lead to `last`, first to last. A step may have several follow-ups, and the other branches are left out. */
export function stepsTo(last: Task, thread: readonly Task[]): Task[] {
  const byId = new Map(thread.map((task) => [task.id, task]));
  const steps: Task[] = [];
  for (let step: Task | undefined = last; step; step = byId.get(step.spec.follow_up_of ?? '')) steps.unshift(step);
  return steps;
}

export function usageOfSteps(steps: readonly Task[]): Usage {
  return steps.reduce((sum, { usage }) => addUsage(sum, usage), NO_USAGE);
}

/** Each follow-up comes straight after the task that it follows. The others keep their order. */
export function inThreadOrder(tasks: readonly Task[]): { task: Task; isFollowUp: boolean }[] {
  const ids = new Set(tasks.map(({ id }) => id));
  const isFollowUp = ({ spec }: Task): boolean => ids.has(spec.follow_up_of ?? '');
  const followUps = new Map<string | undefined, Task[]>();
  for (const task of tasks.filter(isFollowUp)) {
    followUps.set(task.spec.follow_up_of, [...(followUps.get(task.spec.follow_up_of) ?? []), task]);
  }
  const ordered: { task: Task; isFollowUp: boolean }[] = [];
  const pending = tasks.filter((task) => !isFollowUp(task)).reverse();
  for (let task = pending.pop(); task; task = pending.pop()) {
    ordered.push({ task, isFollowUp: isFollowUp(task) });
    const next = followUps.get(task.id) ?? [];
    pending.push(...next.toSorted((first, second) => second.created_at.localeCompare(first.created_at)));
  }
  return ordered;
}

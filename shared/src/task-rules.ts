import type { FieldError } from './problem.js';
import { LANDING_RUNNER, SHELL_RUNNER } from './statuses.js';
import type { TaskInput } from './task-spec.js';

export function listOf(names: string | readonly string[] | undefined): readonly string[] {
  return typeof names === 'string' ? [names] : (names ?? []);
}

const runnersOf = (task: TaskInput): string[] => [...listOf(task.runner), ...listOf(task.fallback)];

/** Whether the task may change no file at all, as a review. */
export function isReadOnly({ protect = [] }: TaskInput): boolean {
  return protect.some((glob) => /^(?:\.\/)?\*\*(?:\/\*)?$/.test(glob)) && !protect.some((glob) => glob.startsWith('!'));
}

/** `branch` and `pull_request` turn `push` on, unless it is turned off outright. */
export function pushesWork({ workspace }: TaskInput): boolean {
  return workspace?.push ?? (workspace?.branch !== undefined || workspace?.pull_request === true);
}

/** It has `push: true` and no more, so the agent's commits go to `muster/<id>` as they are. */
export const pushesOwnCommits = (task: TaskInput): boolean =>
  pushesWork(task) && task.workspace?.branch === undefined && !task.workspace?.pull_request;

/** Where work goes if its task names no branch. For a pull request, `taskId` is the first task of the thread. */
export const taskBranch = (taskId: string): string => `muster/${taskId}`;

/** A task that starts from another takes that one's repository. */
function unguardable({ workspace, starts_from, must_change, protect }: TaskInput): FieldError[] {
  if (workspace || starts_from?.length) return [];
  const message = 'needs a workspace, since it is judged against the commit that the task starts on';
  return [must_change && 'must_change', protect?.length && 'protect'].flatMap((path) =>
    path ? { path, message } : [],
  );
}

function omissions(task: TaskInput): FieldError[] {
  const errors = unguardable(task);
  for (const path of ['local_changes', 'catch_up', 'recall'] as const) {
    if (task[path] && !task.workspace && !task.starts_from?.length) errors.push({ path, message: 'needs a workspace' });
  }
  if (task.command !== undefined) return errors;
  if (task.prompt === undefined && task.runner === undefined) {
    errors.push({ path: '', message: 'a task needs at least one of "command", "prompt" and "runner"' });
  }
  if (runnersOf(task).includes(SHELL_RUNNER)) {
    errors.push({ path: 'command', message: 'is required by the shell runner' });
  }
  return errors;
}

const LEAVES_FOLDER = /^\/|(?:^|\/)\.\.(?:\/|$)/;

/** What no default and no inherited field can mend. */
function contradictions(task: TaskInput): FieldError[] {
  const errors: FieldError[] = [];
  if (task.command !== undefined && runnersOf(task).some((name) => name !== SHELL_RUNNER)) {
    errors.push({ path: 'command', message: 'is for the shell runner alone; give other runners a "prompt"' });
  }
  if (runnersOf(task).includes(LANDING_RUNNER)) {
    errors.push({ path: 'runner', message: `"${LANDING_RUNNER}" is for landings alone; use "muster land"` });
  }
  if (task.catch_up && task.follow_up_of === undefined) {
    errors.push({ path: 'catch_up', message: 'needs "follow_up_of", the task whose work is to be brought up to date' });
  }
  if (task.delay !== undefined && task.run_at !== undefined) {
    errors.push({ path: 'delay', message: 'cannot be given together with "run_at"' });
  }
  for (const field of ['artifacts', 'protect'] as const) {
    for (const [index, glob] of (task[field] ?? []).entries()) {
      if (!LEAVES_FOLDER.test(glob)) continue;
      errors.push({
        path: `${field}[${index}]`,
        message: `must stay inside the task's folder: no leading "/", no ".."`,
      });
    }
  }
  if (task.protect?.length && task.protect.every((glob) => glob.startsWith('!'))) {
    errors.push({ path: 'protect', message: 'has only exceptions; put "**" first to protect all other files' });
  }
  if (task.must_change && isReadOnly(task)) {
    errors.push({ path: 'must_change', message: 'cannot be met while "protect" covers every file' });
  }
  return errors;
}

/** The rules that span several fields. They apply once a task has all of its defaults. */
export function checkTask(task: TaskInput): FieldError[] {
  return [...omissions(task), ...contradictions(task)];
}

/** The same, but a follow-up may lack what the task that it follows will give it. */
export function checkUnlessFollowUp(task: TaskInput): FieldError[] {
  return task.follow_up_of === undefined ? checkTask(task) : contradictions(task);
}

/** Lays `task` over `defaults`. `labels` and `env` merge; a default that the task rules out is dropped. */
export function withDefaults(defaults: TaskInput | undefined, task: TaskInput): TaskInput {
  if (!defaults) return task;
  const { command, runner, fallback, model, delay, run_at, must_change, ...rest } = defaults;
  const namesOtherRunner = listOf(task.runner).some((name) => name !== SHELL_RUNNER);
  const merged: TaskInput = {
    ...rest,
    ...(task.command === undefined && { runner, fallback, model }),
    ...(!namesOtherRunner && { command }),
    ...(task.delay === undefined && task.run_at === undefined && { delay, run_at }),
    ...(!isReadOnly(task) && { must_change }),
    ...task,
    ...(defaults.labels && { labels: { ...defaults.labels, ...task.labels } }),
    ...(defaults.env && { env: { ...defaults.env, ...task.env } }),
  };
  return Object.fromEntries(Object.entries(merged).filter(([, value]) => value !== undefined));
}

const TITLE_LENGTH = 200;

/** One line that tells a person which task this is. */
export function taskTitle(task: TaskInput): string {
  const command = Array.isArray(task.command) ? task.command.join(' ') : task.command;
  const text = task.name || command || task.prompt || listOf(task.runner).join(', ');
  return text.slice(0, TITLE_LENGTH).trim().replace(/\s+/g, ' ');
}

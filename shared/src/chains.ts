// What a task takes from the tasks that it names in `follow_up_of` and `starts_from`.
// The hub applies this to every such task, and a dry run to those whose links stay inside the batch.
import type { FieldError } from './problem.js';
import { isSameRepo } from './repository.js';
import { inheritedFields } from './task-fields.js';
import { checkTask, withDefaults } from './task-rules.js';
import type { TaskInput, TaskSpec } from './task-spec.js';

export const LINK_FIELDS = ['depends_on', 'starts_from', 'follow_up_of'] as const;
export type LinkField = (typeof LINK_FIELDS)[number];
type Workspace = NonNullable<TaskInput['workspace']>;
type Source = TaskInput & Pick<TaskSpec, 'land'>;
type Links = Pick<TaskSpec, LinkField | 'land'>;

export function linksIn(task: Links, field: LinkField): readonly string[] {
  const value = task[field];
  return typeof value === 'string' ? [value] : (value ?? []);
}

/** Every task that it names, once. It gets the results of all of them. */
export function linkedTasks(task: Links): string[] {
  if (task.land) return [task.land.task_id];
  return [...new Set(LINK_FIELDS.flatMap((field) => linksIn(task, field)))];
}

/** The tasks whose work it starts from, the followed one first. */
export function workSources({ follow_up_of, starts_from = [] }: Links): string[] {
  return [...new Set(follow_up_of === undefined ? starts_from : [follow_up_of, ...starts_from])];
}

/** Whether the earlier work is merged onto the present tip of the task's `workspace.ref`. `given` is as submitted. */
export function mergesOntoRef(given: TaskInput): boolean {
  return given.catch_up === true || (given.workspace?.ref !== undefined && workSources(given).length > 0);
}

function followUp(earlier: TaskInput, given: TaskInput): TaskInput {
  const task = withDefaults(inheritedFields(earlier, given), given);
  const [before, own] = [earlier.workspace, given.workspace];
  const isSame = before && own && isSameRepo(before.repo, own.repo);
  if (isSame) task.workspace = { ...before, ...own };
  else if (own && !given.local_changes) delete task.local_changes;
  // The earlier prompt would ask for the same work again.
  if (given.catch_up && given.prompt === undefined && task.command === undefined) task.prompt = catchUpPrompt(task);
  return task;
}

function catchUpPrompt({ workspace }: TaskInput): string {
  const target = workspace?.ref ?? "the repository's default branch";
  return `Bring the work up to date with ${target}. It has been merged already: resolve any conflict and make the checks pass, and change nothing else.`;
}

/** What a task with no workspace of its own takes from that of a task which it starts from. */
export function passedOn({ repo, submodules, setup_changes }: Workspace): Workspace {
  return { repo, ...(submodules && { submodules }), ...(setup_changes && { setup_changes }) };
}

function whyNotSource(task: TaskInput, source: Source): string | undefined {
  if (source.land) return 'is a landing, which has no work of its own; use "depends_on" to start once it has landed';
  if (!source.workspace) return 'has no workspace, so it leaves no work to start from; use "depends_on" for its result';
  const isElsewhere = task.workspace && !isSameRepo(task.workspace.repo, source.workspace.repo);
  return isElsewhere ? 'works on another repository' : undefined;
}

export function noSuchTask(path: string, link: string, advice?: string): FieldError {
  return { path, message: `there is no task ${JSON.stringify(link)}${advice ? `; ${advice}` : ''}` };
}

/** `find` gives the whole of a task that `given` names. Returns the task with all that it takes, and what is wrong. */
export function resolveChain(
  given: TaskInput,
  find: (link: string) => Source | undefined,
): { task: TaskInput; errors: FieldError[] } {
  let task = given;
  if (given.follow_up_of !== undefined) {
    const earlier = find(given.follow_up_of);
    if (!earlier) return { task, errors: [noSuchTask('follow_up_of', given.follow_up_of)] };
    task = followUp(earlier, given);
  }
  const errors: FieldError[] = [];
  for (const link of given.starts_from ?? []) {
    const source = find(link);
    if (source?.workspace && !task.workspace) {
      task = { ...task, workspace: passedOn(source.workspace) };
    }
    const obstacle = source && whyNotSource(task, source);
    if (!source) errors.push(noSuchTask('starts_from', link));
    else if (obstacle)
      errors.push({ path: 'starts_from', message: `${JSON.stringify(source.name ?? link)} ${obstacle}` });
  }
  return { task, errors: [...errors, ...checkTask(task)] };
}

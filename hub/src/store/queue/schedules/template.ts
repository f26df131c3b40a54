// The task or the batch that a schedule holds.
import { errorsUnder } from '../../../../../shared/src/batch-plan.js';
import { formatBytes } from '../../../../../shared/src/limits.js';
import { type FieldError, invalidRequest, Refusal } from '../../../../../shared/src/problem.js';
import { grants } from '../../../../../shared/src/roles.js';
import { SCHEDULE_LABEL, SCHEDULE_LIMITS, type ScheduleTemplate } from '../../../../../shared/src/schedule.js';
import { HIDDEN_VALUE } from '../../../../../shared/src/task.js';
import { taskTitle } from '../../../../../shared/src/task-rules.js';
import { type TaskInput, taskInputSchema } from '../../../../../shared/src/task-spec.js';
import { dollars } from '../../../../../shared/src/usage.js';
import { check, fitsBytes } from '../../../../../shared/src/validation.js';
import { ANY_ROOM } from '../../../memory/room.js';
import type { BeforeStoring, Store } from '../../store.js';
import type { Actor } from './contract.js';

export type Queue = Pick<Store, 'tasks' | 'batches'>;

const ONCE_ONLY = {
  idempotency_key: 'would let only the first run through',
  run_at: 'is one moment, and a schedule has its own times; use "delay"',
  local_changes: 'are not kept for a schedule; push them, and name the branch',
} as const;

/** What matters here of a task, of a batch's task, or of its defaults. */
type Part = Pick<TaskInput, 'env' | 'labels' | keyof typeof ONCE_ONLY>;

/** `key` finds the same task in another version of the template. */
function mapTasks(
  { task, batch }: ScheduleTemplate,
  map: <Given extends Part>(task: Given, path: string, key: string) => Given,
): ScheduleTemplate {
  if (!batch) return { task: task && map(task, 'task', 'task') };
  const defaults = batch.defaults && map(batch.defaults, 'batch.defaults', 'defaults');
  const names = new Map<string | undefined, number>();
  for (const { name } of batch.tasks) names.set(name, (names.get(name) ?? 0) + 1);
  const tasks = batch.tasks.map((each, index) => {
    const isNamed = each.name !== undefined && names.get(each.name) === 1;
    return map(each, `batch.tasks[${index}]`, isNamed ? `name ${each.name}` : `${index} of ${batch.tasks.length}`);
  });
  return { batch: { ...batch, defaults, tasks } };
}

function mapEnv<Given extends Part>(task: Given, map: (name: string, value: string) => string): Given {
  if (!task.env) return task;
  return {
    ...task,
    env: Object.fromEntries(Object.entries(task.env).map(([name, value]) => [name, map(name, value)])),
  };
}

export function withHiddenEnv(template: ScheduleTemplate): ScheduleTemplate {
  return mapTasks(template, (task) => mapEnv(task, () => HIDDEN_VALUE));
}

export function titleOf({ task, batch }: ScheduleTemplate): string {
  if (!batch) return taskTitle(task ?? {});
  const { name, command, prompt, runner } = { ...batch.defaults, ...batch.tasks[0] };
  const first = taskTitle({ name, command, prompt, runner });
  const cap = batch.max_cost_usd === undefined ? '' : ` with a cap of ${dollars(batch.max_cost_usd)}`;
  return `A batch${cap}: ${batch.name ?? (batch.tasks.length > 1 ? `${first}, and ${batch.tasks.length - 1} more` : first)}`;
}

function labelled<Given extends Part>(task: Given, name: string): Given {
  return { ...task, labels: { ...task.labels, [SCHEDULE_LABEL]: name } };
}

/** `beforeStoring` shares the transaction that stores the task or the batch. Throws a `Refusal`. */
export async function submitTemplate(
  queue: Queue,
  name: string,
  { task, batch }: ScheduleTemplate,
  by: Actor,
  beforeStoring: BeforeStoring,
): Promise<void> {
  const mayLand = grants(by.role, 'maintain');
  const submitter = { name: by.name, room: by.room ?? ANY_ROOM, mayLand, beforeStoring };
  if (batch) {
    await queue.batches.submit(
      { ...batch, name: batch.name ?? name, defaults: labelled(batch.defaults ?? {}, name) },
      submitter,
    );
    return;
  }
  const [answer] = await queue.tasks.submit([{ ...labelled(task ?? {}, name), name: task?.name ?? name }], submitter);
  if (answer instanceof Refusal) throw answer;
}

function faultsOf(task: Part): FieldError[] {
  const errors: FieldError[] = Object.entries(ONCE_ONLY).flatMap(([path, message]) =>
    task[path as keyof typeof ONCE_ONLY] === undefined ? [] : { path, message },
  );
  if (task.labels?.[SCHEDULE_LABEL] !== undefined) {
    errors.push({ path: `labels.${SCHEDULE_LABEL}`, message: "is set by the hub, to the schedule's name" });
  } else if (task.labels && check(taskInputSchema.shape.labels, labelled(task, '').labels).errors) {
    errors.push({ path: 'labels', message: `leaves no room for the label "${SCHEDULE_LABEL}"` });
  }
  return errors;
}

/** Gives each hidden variable its stored value, and refuses what cannot be submitted again and again. */
function forStoring(given: ScheduleTemplate, stored: ScheduleTemplate): ScheduleTemplate {
  if (!given.task === !given.batch) throw invalidRequest([{ path: '', message: 'give either "task" or "batch"' }]);
  const storedEnvs = new Map<string, Map<string, string>>();
  mapTasks(stored, (task, _path, key) => {
    storedEnvs.set(key, new Map(Object.entries(task.env ?? {})));
    return task;
  });
  const errors: FieldError[] = [];
  if (given.batch?.idempotency_key !== undefined) {
    errors.push({ path: 'batch.idempotency_key', message: ONCE_ONLY.idempotency_key });
  }
  const template = mapTasks(given, (task, path, key) => {
    errors.push(...errorsUnder(path, faultsOf(task)));
    return mapEnv(task, (name, value) => {
      const real = value === HIDDEN_VALUE ? storedEnvs.get(key)?.get(name) : value;
      if (real === undefined) {
        errors.push({ path: `${path}.env.${name}`, message: `is ${value}, and has no stored value to keep; give it` });
      }
      return real ?? value;
    });
  });
  if (errors.length > 0) throw invalidRequest(errors);
  if (fitsBytes(JSON.stringify(template), SCHEDULE_LIMITS.templateBytes)) return template;
  const limit = formatBytes(SCHEDULE_LIMITS.templateBytes);
  throw new Refusal('too_large', `A schedule's ${given.task ? 'task' : 'batch'} is past the limit of ${limit}`);
}

/** Submits the template, and calls that off at the last moment. Resolves to what should be stored. */
export async function checkedTemplate(
  queue: Queue,
  name: string,
  given: ScheduleTemplate,
  by: Actor,
  stored: ScheduleTemplate = {},
): Promise<ScheduleTemplate> {
  const template = forStoring(given, stored);
  const passed = new Refusal('conflict', 'it was only checked');
  await submitTemplate(queue, name, template, by, () => Promise.reject(passed)).catch((error: unknown) => {
    if (error === passed) return;
    const errors = error instanceof Refusal && error.errors;
    throw errors ? invalidRequest(errorsUnder(template.task ? 'task' : 'batch', errors)) : error;
  });
  return template;
}

import type { BatchInput } from './batch.js';
import { type FieldError, invalidRequest } from './problem.js';
import { checkUnlessFollowUp, withDefaults } from './task-rules.js';
import type { TaskInput } from './task-spec.js';

export interface PlannedTask {
  /** Its place in the batch as submitted. */
  index: number;
  input: TaskInput;
  /** Each entry of `depends_on`: the index of a task in this batch, or the id of a stored one. */
  needs: (number | string)[];
}

const TASK_ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const AMBIGUOUS = -1;
const NAMES_IN_CYCLE = 12;

export function isTaskId(text: string): boolean {
  return TASK_ID.test(text);
}

export function errorsUnder(prefix: string, errors: readonly FieldError[]): FieldError[] {
  return errors.map(({ path, message }) => ({ path: prefix && path ? `${prefix}.${path}` : prefix || path, message }));
}

function indexByName(names: readonly (string | undefined)[]): Map<string, number> {
  const indexes = new Map<string, number>();
  for (const [index, name] of names.entries()) {
    if (name !== undefined) indexes.set(name, indexes.has(name) ? AMBIGUOUS : index);
  }
  return indexes;
}

/** Finds a task by its name as written, or else by one that differs only in how its accents are encoded. */
function nameFinder(inputs: readonly TaskInput[]): (name: string) => number | undefined {
  const exact = indexByName(inputs.map(({ name }) => name));
  let normalized: Map<string, number> | undefined;
  return (wanted) => {
    const found = exact.get(wanted);
    if (found !== undefined || isTaskId(wanted)) return found;
    normalized ??= indexByName(inputs.map(({ name }) => name?.normalize()));
    return normalized.get(wanted.normalize());
  };
}

function cycleError(cycle: readonly PlannedTask[]): FieldError {
  const names = cycle.map((task) => JSON.stringify(task.input.name));
  const shown = names.length > NAMES_IN_CYCLE ? [...names.slice(0, NAMES_IN_CYCLE), '…'] : names;
  return {
    path: `tasks[${cycle[0]?.index}].depends_on`,
    message: `forms a cycle: ${[...shown, names[0]].join(' -> ')}`,
  };
}

/** A depth-first walk with its own stack, since a chain may be 10,000 deep. */
function dependenciesFirst(tasks: readonly PlannedTask[]): PlannedTask[] {
  const placed = new Set<PlannedTask>();
  for (const root of tasks) {
    const path = [{ task: root, next: 0 }];
    const onPath = new Set([root]);
    for (let top = path.at(-1); top && !placed.has(root); top = path.at(-1)) {
      const need = top.task.needs[top.next++];
      const task = typeof need === 'number' ? tasks[need] : undefined;
      if (need === undefined) {
        placed.add(top.task);
        onPath.delete(top.task);
        path.pop();
      } else if (task && onPath.has(task)) {
        const walked = path.map((step) => step.task);
        throw invalidRequest([cycleError(walked.slice(walked.indexOf(task)))]);
      } else if (task && !placed.has(task)) {
        path.push({ task, next: 0 });
        onPath.add(task);
      }
    }
  }
  return [...placed];
}

/** Applies a batch's defaults, resolves its names, and puts each task after those it needs. Throws a `Refusal`. */
export function planBatch(batch: BatchInput): PlannedTask[] {
  const inputs = batch.tasks.map((task) => withDefaults(batch.defaults, task));
  const findByName = nameFinder(inputs);
  const errors: FieldError[] = [];
  const tasks = inputs.map((input, index): PlannedTask => {
    const refuse = (path: string, message: string): void =>
      void errors.push({ path: `tasks[${index}].${path}`, message });
    errors.push(...errorsUnder(`tasks[${index}]`, checkUnlessFollowUp(input)));
    if (input.idempotency_key !== undefined) refuse('idempotency_key', 'belongs on the batch, not on its tasks');
    const needs = (input.depends_on ?? []).map((name) => {
      const found = findByName(name);
      if (found === AMBIGUOUS) refuse('depends_on', `several tasks are named ${JSON.stringify(name)}`);
      if (found === undefined && !isTaskId(name)) {
        refuse('depends_on', `no task in this batch is named ${JSON.stringify(name)}`);
      }
      return found ?? name;
    });
    return { index, input, needs: [...new Set(needs)] };
  });
  if (errors.length > 0) throw invalidRequest(errors);
  return tasks.some(({ needs }) => needs.length > 0) ? dependenciesFirst(tasks) : tasks;
}

import type { BatchInput } from './batch.js';
import { LINK_FIELDS, type LinkField, linksIn, resolveChain, workSources } from './chains.js';
import { LIMITS } from './limits.js';
import { type FieldError, invalidRequest, MOST_ERRORS, Refusal } from './problem.js';
import { checkUnlessFollowUp, withDefaults } from './task-rules.js';
import type { TaskInput } from './task-spec.js';

/** A batch with no matrix, and with no workspace that lacks its repository. */
export type PlainBatch = Omit<BatchInput, 'tasks' | 'defaults'> & { tasks: TaskInput[]; defaults?: TaskInput };

export interface PlannedTask {
  /** Its place in the batch as submitted. */
  index: number;
  /** With the batch's defaults. */
  input: TaskInput;
  /** Each task that it names, and where: by its index if it is in this batch, and else by its id. */
  needs: { field: LinkField; task: number | string }[];
  /** With what it takes from the tasks that it follows or starts from. Absent if only the hub knows one of those. */
  resolved?: TaskInput;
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
  const [first, second = first] = cycle;
  const field = first?.needs.find(({ task }) => task === second?.index)?.field;
  const names = cycle.map((task) => JSON.stringify(task.input.name));
  const shown = names.length > NAMES_IN_CYCLE ? [...names.slice(0, NAMES_IN_CYCLE), '…'] : names;
  return {
    path: `tasks[${first?.index}].${field}`,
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
      const need = top.task.needs[top.next++]?.task;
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

/** What is wrong with a task, whatever the tasks that only the hub knows may hold. */
function errorsOfKnownLinks(input: TaskInput, find: (link: string) => TaskInput | undefined): FieldError[] {
  const known = { ...input, starts_from: input.starts_from?.filter(find) };
  if (input.follow_up_of === undefined || find(input.follow_up_of)) return resolveChain(known, find).errors;
  return resolveChain({ ...known, follow_up_of: undefined }, find).errors.filter(({ path }) => path === 'starts_from');
}

export function tooManyDependencies(): Refusal {
  return new Refusal('too_large', `The batch is past the limit of ${LIMITS.batchDependencies} dependencies in all`);
}

function refuseUnboundedGraph(inputs: readonly TaskInput[]): void {
  const edges = inputs.reduce((sum, task) => sum + (task.depends_on?.length ?? 0) + (task.starts_from?.length ?? 0), 0);
  if (edges > LIMITS.batchDependencies) throw tooManyDependencies();
}

/** `ordered` has each task after those that it needs. Throws a `Refusal`. */
function* resolveChains(ordered: readonly PlannedTask[]): Generator<void, void> {
  const byIndex = new Map<number | string | undefined, PlannedTask>(ordered.map((task) => [task.index, task]));
  const errors: FieldError[] = [];
  for (const planned of ordered) {
    const { input, needs, index } = planned;
    if (workSources(input).length === 0) continue;
    // `needs` lists the links in this same order.
    const names = LINK_FIELDS.flatMap((field) => linksIn(input, field));
    const find = (name: string): TaskInput | undefined => byIndex.get(needs[names.indexOf(name)]?.task)?.resolved;
    const chain = workSources(input).every(find) ? resolveChain(input, find) : undefined;
    errors.push(...errorsUnder(`tasks[${index}]`, chain?.errors ?? errorsOfKnownLinks(input, find)));
    planned.resolved = chain?.task;
    if (errors.length >= MOST_ERRORS) break;
    yield;
  }
  if (errors.length > 0) throw invalidRequest(errors);
}

/** `planBatch`, with a pause after each piece of work on a task. */
export function* planInSteps(
  batch: PlainBatch,
  isStored: (link: string) => boolean = isTaskId,
): Generator<void, PlannedTask[]> {
  const inputs = batch.tasks.map((task) => withDefaults(batch.defaults, task));
  refuseUnboundedGraph(inputs);
  const findByName = nameFinder(inputs);
  const errors: FieldError[] = [];
  const tasks: PlannedTask[] = [];
  for (const [index, input] of inputs.entries()) {
    const refuse = (path: string, message: string): void =>
      void errors.push({ path: `tasks[${index}].${path}`, message });
    errors.push(...errorsUnder(`tasks[${index}]`, checkUnlessFollowUp(input)));
    if (input.idempotency_key !== undefined) refuse('idempotency_key', 'belongs on the batch, not on its tasks');
    const needs: PlannedTask['needs'] = [];
    for (const field of LINK_FIELDS) {
      for (const name of linksIn(input, field)) {
        const found = findByName(name);
        if (found === AMBIGUOUS) refuse(field, `several tasks are named ${JSON.stringify(name)}`);
        if (found === undefined && !isStored(name))
          refuse(field, `no task in this batch is named ${JSON.stringify(name)}`);
        needs.push({ field, task: found ?? name });
      }
    }
    tasks.push({
      index,
      input,
      needs,
      resolved: needs.every(({ field }) => field === 'depends_on') ? input : undefined,
    });
    if (errors.length >= MOST_ERRORS) break;
    yield;
  }
  if (errors.length > 0) throw invalidRequest(errors);
  if (tasks.every(({ needs }) => needs.length === 0)) return tasks;
  const ordered = dependenciesFirst(tasks);
  yield* resolveChains(ordered);
  return ordered;
}

/**
 * Applies a batch's defaults, resolves its names, and puts each task after those it needs. Throws a `Refusal`.
 * `isStored` says which other links may stand for a task on the hub.
 */
export function planBatch(batch: PlainBatch, isStored?: (link: string) => boolean): PlannedTask[] {
  return finish(planInSteps(batch, isStored));
}

/** Does all the steps, with no pause. */
export function finish<Result>(steps: Generator<unknown, Result>): Result {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/** The task's input with an id in place of each name. `ids` are by index, and has those of the tasks that it needs. */
export function withIds({ input, needs }: Pick<PlannedTask, 'input' | 'needs'>, ids: readonly string[]): TaskInput {
  if (needs.length === 0) return input;
  const idsIn = (field: LinkField): string[] => {
    const tasks = new Set(needs.filter((need) => need.field === field).map(({ task }) => task));
    return [...tasks].map((task) => (typeof task === 'number' ? (ids[task] as string) : task));
  };
  return {
    ...input,
    ...(input.depends_on && { depends_on: idsIn('depends_on') }),
    ...(input.starts_from && { starts_from: idsIn('starts_from') }),
    ...(input.follow_up_of !== undefined && { follow_up_of: idsIn('follow_up_of')[0] }),
  };
}

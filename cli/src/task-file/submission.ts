import type { z } from 'zod';
import { type BatchInput, batchInputSchema } from '../../../shared/src/batch.js';
import { isTaskId, type PlainBatch, planBatch } from '../../../shared/src/batch-plan.js';
import type { BatchTask } from '../../../shared/src/batch-task.js';
import { LINK_FIELDS, linkedTasks, linksIn, noSuchTask } from '../../../shared/src/chains.js';
import type { Path } from '../../../shared/src/documents/document.js';
import { isObject } from '../../../shared/src/json-object.js';
import { checkWritten } from '../../../shared/src/loosen.js';
import { MATRIX_LABEL } from '../../../shared/src/matrix/cell-labels.js';
import { errorsAsWritten, expandBatch, withDefaultWorkspace } from '../../../shared/src/matrix/expand.js';
import { holdsPlaceholder } from '../../../shared/src/matrix/task-template.js';
import { type FieldError, Refusal, summarizeErrors, UserError } from '../../../shared/src/problem.js';
import { PROJECT_FILE } from '../../../shared/src/statuses.js';
import { checkUnlessFollowUp, withDefaults } from '../../../shared/src/task-rules.js';
import { type TaskInput, taskInputSchema } from '../../../shared/src/task-spec.js';
import { THIS_REPO, withAbsolutePaths, withThisRepo } from '../task-input/local-paths.js';
import { flagWithPlaceholder, overlay } from './overlay.js';
import { Prompts } from './prompts.js';
import type { TaskSource } from './source.js';

export type Submission = { task: TaskInput; batch?: undefined } | { task?: undefined; batch: PlainBatch };

/** Each with the batch's defaults. */
export function tasksOf({ task, batch }: Submission): TaskInput[] {
  return batch ? batch.tasks.map((each) => withDefaults(batch.defaults, each)) : [task];
}

/** What the command line lays over a file. */
export interface Overrides {
  task: TaskInput;
  batch: Omit<BatchInput, 'tasks' | 'defaults'>;
  /** Adds what lies beneath the file: the defaults and the address of the repository that the user is in. */
  complete?(task: TaskInput, batchDefaults?: TaskInput): TaskInput;
}

function stepsOf(path: string): Path {
  return [...path.matchAll(/\[(\d+)\]|[^.[]+/g)].map(([name, index]) => (index ? Number(index) : name));
}

const isBatch = (value: object): boolean => 'tasks' in value || 'defaults' in value;

/** A task with a matrix is a batch of its cells, which takes over its key and its name. */
function batchAround({ idempotency_key, ...task }: Record<string, unknown>): Record<string, unknown> {
  const { name } = task;
  const isPlain = typeof name === 'string' && name !== '' && !holdsPlaceholder(name);
  return { ...(isPlain && { name }), ...(idempotency_key !== undefined && { idempotency_key }), tasks: [task] };
}

function missingRepo({ workspace }: TaskInput, prefix = ''): FieldError[] {
  return workspace?.repo === THIS_REPO ? [{ path: `${prefix}workspace.repo`, message: 'is required' }] : [];
}

/** What the repository's defaults have added to a cell came too late to be filled. */
function unfilled(cell: TaskInput, before: TaskInput, prefix: string): FieldError[] {
  if (before.labels?.[MATRIX_LABEL] === undefined) return [];
  const message = `comes from ${PROJECT_FILE}, where a matrix's placeholder is not filled; move it into this file`;
  return Object.entries(cell)
    .filter(([field, value]) => !(field in before) && holdsPlaceholder(value))
    .map(([field]) => ({ path: prefix + field, message }));
}

/** In a dry run, a flag may still hold only a part of an id. */
function storedTest(flags: TaskInput): (link: string) => boolean {
  const inFlags = new Set(linkedTasks(flags));
  return (link) => isTaskId(link) || inFlags.has(link);
}

function namesOutsideBatch(task: TaskInput, isStored: (link: string) => boolean): FieldError[] {
  const advice = 'give a whole id, or put both tasks in one list';
  return LINK_FIELDS.flatMap((path) =>
    linksIn(task, path)
      .filter((link) => !isStored(link))
      .map((link) => noSuchTask(path, link, advice)),
  );
}

/** A file that holds one task, a list of them, or a batch. Its errors name the file, the line, the task and the field. */
export class TaskFile {
  /** For each task of the batch that was made, its place in the file. */
  private origins: number[] = [];

  constructor(
    private readonly file: TaskSource,
    private readonly source: string,
    /** What relative paths in it are relative to. */
    private readonly folder: string,
  ) {}

  submission(overrides: Overrides): Submission {
    const { value } = this.file;
    this.origins = [];
    if (value === undefined || (Array.isArray(value) && value.length === 0))
      throw new UserError(`${this.source} holds no task`);
    if (Array.isArray(value)) return { batch: this.batch({ tasks: value }, overrides) };
    if (!isObject(value)) {
      throw new UserError(
        `${this.source} must hold a task, a list of tasks or a batch, in JSON, JSON Lines, YAML or CSV. ` +
          'For one prompt use --prompt-file; for one on each line, give the file a name that ends in .txt',
      );
    }
    if (isBatch(value)) return { batch: this.batch(value, overrides) };
    const { matrix = null, ...task } = value;
    return matrix === null
      ? { task: this.task(task, overrides) }
      : { batch: this.batch(batchAround(value), overrides) };
  }

  /** Also for the errors that only the hub can find. */
  explain(errors: readonly FieldError[]): UserError {
    return new UserError(summarizeErrors(errorsAsWritten(errors, this.origins), (error) => this.describe(error)));
  }

  private task(value: object, { task: flags, complete }: Overrides): TaskInput {
    const prompts = new Prompts(this.folder);
    prompts.refuseBlank(value, '', flags);
    const written = this.validated(taskInputSchema, withThisRepo(prompts.resolve(value, '')), prompts.errors);
    const given = overlay(withAbsolutePaths(written, this.folder), flags);
    const task = complete?.(given) ?? given;
    const errors = [...missingRepo(task), ...checkUnlessFollowUp(task), ...namesOutsideBatch(task, storedTest(flags))];
    if (errors.length > 0) throw this.explain(errors);
    return task;
  }

  private batch(value: Record<string, unknown>, overrides: Overrides): PlainBatch {
    const { name, idempotency_key, ...flags } = overrides.task;
    if (this.file.table?.hasTemplate) {
      delete flags.prompt;
      const field = flagWithPlaceholder(flags);
      if (field)
        throw new UserError(
          `only --prompt is filled from the columns of ${this.source}; give ${field} a column of its own`,
        );
    }
    const written = this.written(value, flags);
    const defaults = written.defaults && (withThisRepo(written.defaults) as BatchTask);
    const tasks = written.tasks.map((task) =>
      overlay(withThisRepo(withDefaultWorkspace(task, written.defaults)) as BatchTask, flags, defaults),
    );
    try {
      // Expanded here and not by the hub, since paths and the repository's defaults depend on each cell's values.
      const expansion = expandBatch({ ...written, ...(defaults && { defaults }), tasks });
      this.origins = expansion.origins;
      const batch: PlainBatch = {
        ...this.completed(expansion.batch, overrides),
        ...overrides.batch,
        ...(name !== undefined && { name }),
        ...(idempotency_key !== undefined && { idempotency_key }),
      };
      planBatch(batch, storedTest(flags));
      return batch;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      throw error.errors ? this.explain(error.errors) : new UserError(`${this.source}: ${error.message}`);
    }
  }

  private written(value: Record<string, unknown>, flags: TaskInput): BatchInput {
    const { tasks, defaults } = value;
    if (flags.prompt !== undefined && Array.isArray(tasks) && tasks.some((task) => typeof task === 'string'))
      throw new UserError(
        `--prompt would replace each prompt of ${this.source}; it is a template only for CSV and TSV`,
      );
    const prompts = new Prompts(this.folder);
    const resolve = (task: unknown, index: number): unknown => {
      prompts.refuseBlank(task, `tasks[${index}].`, defaults, flags);
      return prompts.resolve(task, `tasks[${index}].`);
    };
    const resolved = {
      ...value,
      ...(isObject(defaults) && { defaults: prompts.resolve(defaults, 'defaults.') }),
      ...(Array.isArray(tasks) && { tasks: tasks.map(resolve) }),
    };
    return this.validated(batchInputSchema, resolved, prompts.errors);
  }

  private completed(batch: PlainBatch, { complete }: Overrides): PlainBatch {
    const defaults = batch.defaults && withAbsolutePaths(batch.defaults, this.folder);
    const placed = batch.tasks.map((task) => withAbsolutePaths(task, this.folder));
    const tasks = complete ? placed.map((task) => complete(task, defaults)) : placed;
    const lacking = tasks.flatMap((task, index) => [
      ...missingRepo({ ...defaults, ...task }, `tasks[${index}].`),
      ...unfilled(task, placed[index] as TaskInput, `tasks[${index}].`),
    ]);
    if (lacking.length > 0) throw this.explain(lacking);
    if (!defaults) return { ...batch, tasks };
    // By now each task has its own copy of a workspace that lacked its repository.
    const { workspace, ...others } = defaults;
    return { ...batch, defaults: workspace?.repo === THIS_REPO ? others : defaults, tasks };
  }

  private validated<T>(schema: z.ZodType<T>, value: unknown, earlier: readonly FieldError[]): T {
    const checked = checkWritten(schema, value);
    if (checked.errors || earlier.length > 0) throw this.explain([...earlier, ...(checked.errors ?? [])]);
    return checked.value;
  }

  private describe({ path, message }: FieldError): string {
    const { value, lineOf, table } = this.file;
    const steps = stepsOf(path);
    const [, index, field = path] = /^tasks\[(\d+)\]\.?(.*)/s.exec(path) ?? [];
    const join = (at: Path, ...parts: (string | undefined)[]): string =>
      [`${this.source}:${lineOf(at)}`, ...parts, message].filter(Boolean).join(': ');
    if (index === undefined) return join(Array.isArray(value) ? [] : steps, field);
    if (isObject(value) && !isBatch(value)) return join(steps.slice(2), field);
    const tasks = (Array.isArray(value) ? value : (value as { tasks?: unknown }).tasks) as { name?: unknown }[];
    const name = tasks[Number(index)]?.name;
    const place = table ? `row ${table.rowOf(Number(index))}` : `task ${Number(index) + 1}`;
    const column = table?.columnOf(field);
    return join(
      Array.isArray(value) ? steps.slice(1) : steps,
      typeof name === 'string' && name ? `${place} (${name.slice(0, 60)})` : place,
      column === undefined ? field : `column ${JSON.stringify(column)}`,
    );
  }
}

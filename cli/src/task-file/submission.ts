import type { z } from 'zod';
import { type BatchInput, batchInputSchema } from '../../../shared/src/batch.js';
import { isTaskId, planBatch } from '../../../shared/src/batch-plan.js';
import { LINK_FIELDS, linkedTasks, linksIn } from '../../../shared/src/chains.js';
import type { ParsedFile, Path } from '../../../shared/src/documents/document.js';
import { type FieldError, Refusal, summarizeErrors, UserError } from '../../../shared/src/problem.js';
import { checkUnlessFollowUp } from '../../../shared/src/task-rules.js';
import { type TaskInput, taskInputSchema } from '../../../shared/src/task-spec.js';
import { check } from '../../../shared/src/validation.js';
import { THIS_REPO, withAbsolutePaths, withThisRepo } from '../task-input/local-paths.js';

export type Submission = { task: TaskInput; batch?: undefined } | { task?: undefined; batch: BatchInput };

/** What the command line lays over a file. */
export interface Overrides {
  task: TaskInput;
  batch: Pick<BatchInput, 'max_concurrent' | 'timeout'>;
  /** Adds what lies beneath the file: the defaults and the address of the repository that the user is in. */
  complete?(task: TaskInput, batchDefaults?: TaskInput): TaskInput;
}

function stepsOf(path: string): Path {
  return [...path.matchAll(/\[(\d+)\]|[^.[]+/g)].map(([name, index]) => (index ? Number(index) : name));
}

/** A flag for one part of a field leaves the other parts as the file has them. */
function overlay(task: TaskInput, flags: TaskInput, defaults?: TaskInput): TaskInput {
  const { workspace, concurrency } = { ...defaults, ...task };
  const repoOf = ({ repo }: { repo: string }): string => (repo === THIS_REPO && workspace?.repo) || repo;
  return {
    ...task,
    ...flags,
    ...(flags.labels && { labels: { ...task.labels, ...flags.labels } }),
    ...(flags.env && { env: { ...task.env, ...flags.env } }),
    ...(flags.workspace && { workspace: { ...workspace, ...flags.workspace, repo: repoOf(flags.workspace) } }),
    ...(flags.concurrency && { concurrency: { ...concurrency, ...flags.concurrency } }),
  };
}

function withThisRepoInBatch(batch: { tasks?: unknown; defaults?: unknown }): object {
  const { tasks, defaults } = batch;
  return {
    ...batch,
    ...(defaults !== undefined && { defaults: withThisRepo(defaults) }),
    ...(Array.isArray(tasks) && { tasks: tasks.map(withThisRepo) }),
  };
}

function missingRepo({ workspace }: TaskInput, prefix = ''): FieldError[] {
  return workspace?.repo === THIS_REPO ? [{ path: `${prefix}workspace.repo`, message: 'is required' }] : [];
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
      .map((link) => ({ path, message: `there is no task ${JSON.stringify(link)}; ${advice}` })),
  );
}

/** A file that holds one task, a list of them, or a batch. Its errors name the file, the line, the task and the field. */
export class TaskFile {
  constructor(
    private readonly file: ParsedFile,
    private readonly source: string,
    /** What relative paths in it are relative to. */
    private readonly folder: string,
  ) {}

  submission(overrides: Overrides): Submission {
    const { value } = this.file;
    if (value === undefined || (Array.isArray(value) && value.length === 0))
      throw new UserError(`${this.source} holds no task`);
    if (typeof value !== 'object' || value === null) {
      throw new UserError(`${this.source} must hold a task, a list of tasks or a batch, in JSON, JSON Lines or YAML`);
    }
    if (Array.isArray(value)) return { batch: this.batch({ tasks: value }, overrides) };
    if ('tasks' in value || 'defaults' in value) return { batch: this.batch(value, overrides) };
    const { complete } = overrides;
    const written = this.validated(taskInputSchema, complete ? withThisRepo(value) : value);
    const given = overlay(withAbsolutePaths(written, this.folder), overrides.task);
    const task = complete?.(given) ?? given;
    const errors = [
      ...missingRepo(task),
      ...checkUnlessFollowUp(task),
      ...namesOutsideBatch(task, storedTest(overrides.task)),
    ];
    if (errors.length > 0) throw this.explain(errors);
    return { task };
  }

  /** Also for the errors that only the hub can find. */
  explain(errors: readonly FieldError[]): UserError {
    return new UserError(summarizeErrors(errors, (error) => this.describe(error)));
  }

  private batch(value: object, overrides: Overrides): BatchInput {
    const { complete } = overrides;
    const written = this.validated(batchInputSchema, complete ? withThisRepoInBatch(value) : value);
    const { name, idempotency_key, ...flags } = overrides.task;
    const defaults = written.defaults && withAbsolutePaths(written.defaults, this.folder);
    const tasks = written.tasks.map((task) => overlay(withAbsolutePaths(task, this.folder), flags, defaults));
    const batch: BatchInput = {
      ...written,
      ...overrides.batch,
      ...(name !== undefined && { name }),
      ...(idempotency_key !== undefined && { idempotency_key }),
      // By now each task has its own copy of a workspace that lacked its repository.
      ...(defaults && {
        defaults: defaults.workspace?.repo === THIS_REPO ? { ...defaults, workspace: undefined } : defaults,
      }),
      tasks: complete ? tasks.map((task) => complete(task, defaults)) : tasks,
    };
    const lacking = batch.tasks.flatMap((task, index) => missingRepo(task, `tasks[${index}].`));
    if (lacking.length > 0) throw this.explain(lacking);
    try {
      planBatch(batch, storedTest(flags));
    } catch (error) {
      throw error instanceof Refusal && error.errors ? this.explain(error.errors) : error;
    }
    return batch;
  }

  private validated<T>(schema: z.ZodType<T>, value: unknown): T {
    const checked = check(schema, value);
    if (checked.errors) throw this.explain(checked.errors);
    return checked.value;
  }

  private describe({ path, message }: FieldError): string {
    const { value, lineOf } = this.file;
    const steps = stepsOf(path);
    const line = lineOf(Array.isArray(value) ? steps.slice(1) : steps);
    const [, index, field = path] = /^tasks\[(\d+)\]\.?(.*)/s.exec(path) ?? [];
    const tasks = (Array.isArray(value) ? value : (value as { tasks?: unknown }).tasks) as { name?: unknown }[];
    const name = index === undefined ? undefined : tasks[Number(index)]?.name;
    const task =
      index && `task ${Number(index) + 1}${typeof name === 'string' && name ? ` (${name.slice(0, 60)})` : ''}`;
    return [`${this.source}:${line}`, task, field, message].filter(Boolean).join(': ');
  }
}

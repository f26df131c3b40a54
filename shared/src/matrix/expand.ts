// From a batch as it is written to one of plain tasks. The hub and the CLI both use this.
import type { BatchInput } from '../batch.js';
import { errorsUnder, finish, type PlainBatch, tooManyDependencies } from '../batch-plan.js';
import { type BatchTask, LOOSE_FIELDS } from '../batch-task.js';
import { LINK_FIELDS, workSources } from '../chains.js';
import { formatBytes, LIMITS } from '../limits.js';
import { type FieldError, invalidRequest, MOST_ERRORS, Refusal } from '../problem.js';
import { withDefaults } from '../task-rules.js';
import { type TaskInput, taskInputSchema } from '../task-spec.js';
import { check } from '../validation.js';
import { CellLinks } from './cell-links.js';
import { type Cell, Grid, withFieldKeys, withKeysShown } from './grid.js';
import { holdsPlaceholder, NO_VALUES } from './task-template.js';

export interface Expansion {
  batch: PlainBatch;
  /** For each task, the place of the one that it was written as. */
  origins: number[];
}

/** A pause in the work. `made` is a new cell, whose own text is about `length` long. */
export interface Step {
  length: number;
  made?: TaskInput;
}

/** Until it is checked, a loose field may still hold a placeholder, and a workspace may lack its repository. */
const unchecked = ({ matrix: _matrix, ...task }: BatchTask): TaskInput => task as TaskInput;

function pick(task: TaskInput, isWanted: (field: string, value: unknown) => boolean): TaskInput {
  return Object.fromEntries(Object.entries(task).filter(([field, value]) => isWanted(field, value)));
}

/** `errors` name the tasks of an expanded batch. Cells that share a fault are named once. */
export function errorsAsWritten(errors: readonly FieldError[], origins: readonly number[]): FieldError[] {
  const moved = errors.map(({ path, message }) => ({
    path: path.replace(/(?<=^tasks\[)\d+/, (index) => String(origins[Number(index)] ?? index)),
    message,
  }));
  return [...new Map(moved.map((error) => [`${error.path} ${error.message}`, error])).values()];
}

/** A workspace with no repository is laid over the default one. One with a repository stands alone. */
export function withDefaultWorkspace<Task extends BatchTask>(task: Task, defaults: BatchTask | undefined): Task {
  if (!task.workspace || task.workspace.repo !== undefined) return task;
  return { ...task, workspace: { ...defaults?.workspace, ...task.workspace } };
}

/** What the schema of a batch lets through for the sake of matrices. */
function looseFaults(task: TaskInput): FieldError[] {
  const { workspace } = task;
  const isWhole = !workspace || (workspace.repo !== undefined && !holdsPlaceholder(workspace.branch));
  const loose = LOOSE_FIELDS.filter((field) =>
    field === 'workspace' ? !isWhole : typeof task[field] === 'string' && holdsPlaceholder(task[field]),
  );
  if (loose.length === 0) return [];
  return check(taskInputSchema, Object.fromEntries(loose.map((field) => [field, task[field]]))).errors ?? [];
}

class Expander {
  private readonly errors: FieldError[] = [];
  private readonly defaults: TaskInput;
  /** The defaults that are not valid as they stand. Each task takes its own copy, or does without. */
  private readonly unfinished: TaskInput;
  /** By the place of their task. */
  private readonly grids = new Map<number, Grid>();
  /** Of the tasks as written, by their normalized names. */
  private readonly places = new Map<string, number[]>();

  constructor(private readonly input: BatchInput) {
    this.defaults = unchecked(input.defaults ?? {});
    const faulty = looseFaults(this.defaults).map(({ path }) => path.split('.')[0]);
    this.unfinished = pick(this.defaults, (field) => faulty.includes(field));
  }

  *expand(): Generator<Step, Expansion> {
    const { input } = this;
    if (input.tasks.some((task) => this.listsOf(task).length > 0)) yield* this.readGrids();
    const links = this.grids.size > 0 ? pick(this.defaults, (field) => LINK_FIELDS.some((each) => each === field)) : {};
    const taken = { ...this.unfinished, ...links };
    const hasTaken = Object.keys(taken).length > 0;
    const names = new Set(this.places.keys());
    const groups: Cell[][] = [];
    for (const [index, written] of input.tasks.entries()) {
      const grid = this.grids.get(index);
      if (grid) groups.push(yield* this.cellsOf(grid, index, names));
      else {
        const own = withDefaultWorkspace(written, input.defaults);
        const task = withDefaults(hasTaken ? taken : undefined, own.matrix ? unchecked(own) : (own as TaskInput));
        this.refuse(index, looseFaults(task));
        groups.push([{ task, values: NO_VALUES }]);
      }
    }
    this.throwErrors();
    const tasks = this.grids.size > 0 ? yield* this.linked(groups) : groups.flat().map(({ task }) => task);
    const defaults = pick(this.defaults, (field) => !(field in taken));
    const { defaults: written, ...rest } = input;
    return {
      batch: { ...rest, ...(written && { defaults }), tasks },
      origins: groups.flatMap((cells, index) => cells.map(() => index)),
    };
  }

  private listsOf(task: BatchTask): [string, unknown[]][] {
    const matrix = task.matrix ?? this.input.defaults?.matrix;
    return matrix ? Object.entries(matrix) : [];
  }

  private refuse(index: number, errors: readonly FieldError[]): void {
    if (errors.length > 0 && this.errors.push(...errorsUnder(`tasks[${index}]`, errors)) >= MOST_ERRORS)
      this.throwErrors();
  }

  private throwErrors(): void {
    if (this.errors.length > 0) throw invalidRequest(this.errors);
  }

  private refuseTooManyTasks(): void {
    const sizes = this.input.tasks.map((task) => this.listsOf(task).reduce((size, [, { length }]) => size * length, 1));
    const total = sizes.reduce((sum, size) => sum + size);
    if (total <= LIMITS.batchTasks) return;
    const count = total > 1e9 ? 'more than a billion' : total;
    const message = `brings the batch to ${count} tasks, which is past the limit of ${LIMITS.batchTasks}`;
    throw invalidRequest([{ path: `tasks[${sizes.indexOf(Math.max(...sizes))}].matrix`, message }]);
  }

  /** Everything is counted and checked here, before the first cell is made. */
  private *readGrids(): Generator<Step> {
    const { tasks } = this.input;
    this.refuseTooManyTasks();
    for (const [index, { name }] of tasks.entries()) {
      if (name === undefined) continue;
      const places = this.places.get(name.normalize()) ?? [];
      if (places.push(index) === 1) this.places.set(name.normalize(), places);
    }
    const varying = pick(
      this.defaults,
      (field, value) => ['workspace', 'name', ...LINK_FIELDS].includes(field) || holdsPlaceholder(value),
    );
    const lengths = { own: 0, whole: 0 };
    for (const [index, written] of tasks.entries()) {
      const lists = this.listsOf(written);
      if (lists.length === 0) continue;
      const axes = new Map(lists.map(([key, values]) => [key, values.map(String)]));
      const task = withDefaults(varying, unchecked(withDefaultWorkspace(written, this.input.defaults)));
      const grid = new Grid(withFieldKeys(task, axes), axes, this.labelOf(index));
      const length = JSON.stringify(task).length;
      lengths.own += grid.size * grid.cellLength;
      lengths.whole += grid.size * length;
      refuseTooMuchText(lengths);
      this.grids.set(index, grid);
      yield { length };
    }
    this.refuseTooManyEdges();
    for (const [index, grid] of this.grids) {
      const paired = workSources(grid.task).flatMap((link) => [...(this.gridNamed(link)?.axes.keys() ?? [])]);
      const repo = grid.task.workspace && grid.task.workspace.repo === undefined;
      this.refuse(index, [...grid.faults(new Set(paired)), ...(repo ? [MISSING_REPO] : [])]);
    }
    this.throwErrors();
  }

  private labelOf(index: number): string {
    const { name } = this.input.tasks[index] as BatchTask;
    if (name === undefined) return `task ${index + 1}`;
    const isUnique = this.places.get(name.normalize())?.length === 1;
    return withKeysShown(name) + (isUnique ? '' : ` (task ${index + 1})`);
  }

  private gridNamed(link: string): Grid | undefined {
    return this.grids.get(this.places.get(link.normalize())?.[0] ?? -1);
  }

  /** Links that depend on a cell's values count as one here, and in full as they are resolved. */
  private refuseTooManyEdges(): void {
    let edges = 0;
    for (const [index, written] of this.input.tasks.entries()) {
      const size = this.grids.get(index)?.size ?? 1;
      for (const link of new Set(written.depends_on ?? this.defaults.depends_on))
        edges += size * ((!holdsPlaceholder(link) && this.gridNamed(link)?.size) || 1);
      if (edges > LIMITS.batchDependencies) throw tooManyDependencies();
    }
  }

  /** Links go by name, so each cell gets one that is not among `names`. */
  private *cellsOf(grid: Grid, index: number, names: Set<string>): Generator<Step, Cell[]> {
    const cells: Cell[] = [];
    const { size, cellLength } = grid;
    for (let number = 0; number < size; number++) {
      const cell = grid.cell(number);
      if (Array.isArray(cell)) {
        this.refuse(index, cell);
        break;
      }
      const wanted = cell.task.name as string;
      for (let serial = names.size; names.has((cell.task.name as string).normalize()); serial++)
        cell.task.name = `${wanted.slice(0, 240)} #${serial}`;
      names.add((cell.task.name as string).normalize());
      cells.push(cell);
      yield { length: cellLength, made: cell.task };
    }
    return cells;
  }

  private *linked(groups: readonly Cell[][]): Generator<Step, TaskInput[]> {
    const matrices = new Map<string, Cell[] | null>();
    for (const [name, places] of this.places) {
      if (!places.some((place) => this.grids.has(place))) continue;
      matrices.set(name, places.length === 1 ? (groups[places[0] as number] as Cell[]) : null);
    }
    const links = new CellLinks(matrices);
    const tasks: TaskInput[] = [];
    for (const [index, cells] of groups.entries()) {
      for (const cell of cells) {
        const resolved = links.resolve(cell);
        if (Array.isArray(resolved)) {
          this.refuse(index, resolved);
          break;
        }
        tasks.push(resolved);
        // To find the cells that it takes work from, all of them may have been looked at.
        yield { length: workSources(cell.task).length > 0 ? LIMITS.batchTasks : 0 };
      }
    }
    this.throwErrors();
    return tasks;
  }
}

const MISSING_REPO = { path: 'workspace.repo', message: 'is required' };

function refuseTooMuchText({ own, whole }: { own: number; whole: number }): void {
  const refuse = (what: string, limit: number): never => {
    throw new Refusal('too_large', `${what} would be past the limit of ${formatBytes(limit)}`);
  };
  if (own > LIMITS.batchRequestBytes)
    refuse('Over all cells, the fields that hold placeholders', LIMITS.batchRequestBytes);
  if (whole > LIMITS.batchExpandedBytes) refuse('With its matrices expanded, the batch', LIMITS.batchExpandedBytes);
}

/** `expandBatch`, with a pause after each piece of work. */
export function expandInSteps(batch: BatchInput): Generator<Step, Expansion> {
  return new Expander(batch).expand();
}

/** Puts each task's cells in its place, and gives each workspace its repository. Throws a `Refusal`. */
export function expandBatch(batch: BatchInput): Expansion {
  return finish(expandInSteps(batch));
}

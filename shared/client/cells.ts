// The cells of a matrix side by side, so that the CLI and the dashboard rank them alike.

import { doubtsOn } from '../src/attention.js';
import { MATRIX_LABEL, shortForms, VALUE_LABEL_PREFIX } from '../src/matrix/cell-labels.js';
import { isEnded } from '../src/statuses.js';
import type { Client } from './client.js';
import type { Task, TaskResult } from './index.js';
import { hasEarlierResult, listedChanges } from './result-text.js';

export interface RankedCell {
  task: Task;
  /** Its value for each key. */
  values: Record<string, string>;
  /** The same, shortened for a table, in the order of the keys. */
  shown: string[];
  checks: 'passed' | 'failed' | undefined;
  warnings: string[];
  /** From its first start to its end. */
  timeMs: number | undefined;
}

export interface Comparison {
  name: string;
  keys: string[];
  /** Best first. */
  cells: RankedCell[];
}

const LAST = Number.MAX_SAFE_INTEGER;

function valuesOf({ spec }: Task): Record<string, string> {
  const labels = Object.entries(spec.labels ?? {}).filter(([name]) => name.startsWith(VALUE_LABEL_PREFIX));
  return Object.fromEntries(labels.map(([name, value]) => [name.slice(VALUE_LABEL_PREFIX.length), value]));
}

/** The name of its matrix. A later follow-up has a cell's labels too, and no batch. */
export function matrixOf(task: Task): string | undefined {
  const name = task.batch_id === null ? undefined : task.spec.labels?.[MATRIX_LABEL];
  return name !== undefined && Object.keys(valuesOf(task)).length > 0 ? name : undefined;
}

const resultOf = (task: Task): TaskResult | null => (hasEarlierResult(task) ? null : task.result);

function timeOf({ started_at, finished_at }: Task): number | undefined {
  return started_at && finished_at ? Date.parse(finished_at) - Date.parse(started_at) : undefined;
}

/** Work that can be used, then work that may yet come, then none. */
function standingOf({ status }: Task): number {
  if (status === 'completed') return 0;
  if (status === 'partial_pass') return 1;
  return isEnded(status) ? 3 : 2;
}

/** Lower is better, and an earlier figure decides. */
function figuresOf(task: Task): number[] {
  const result = resultOf(task);
  const changes = listedChanges(task);
  const { cost_usd, cost_complete } = task.usage;
  return [
    standingOf(task),
    result?.verification ? 2 * Number(!result.verification.passed) : 1,
    doubtsOn(result).length,
    result?.warnings.length ?? 0,
    // To change nothing is not the smallest change, and nor is a binary file, which has no lines.
    changes?.files ? changes.insertions + changes.deletions || LAST - 1 : LAST,
    changes?.files ?? 0,
    cost_complete === false ? LAST : (cost_usd ?? LAST),
    timeOf(task) ?? LAST,
  ];
}

function bestFirst(tasks: readonly Task[]): Task[] {
  const rated = tasks.map((task) => ({ task, figures: figuresOf(task) }));
  rated.sort(
    (first, second) => first.figures.map((figure, place) => figure - (second.figures[place] ?? 0)).find(Boolean) ?? 0,
  );
  return rated.map(({ task }) => task);
}

/** The tasks of each matrix, in their order. A follow-up of a cell inherits its labels, and is no cell. */
function byMatrix(tasks: readonly Task[]): Task[][] {
  const groups = new Map<string, Task[]>();
  for (const task of tasks) {
    const name = matrixOf(task);
    if (name === undefined) continue;
    const group = groups.get(`${task.batch_id} ${name}`) ?? [];
    if (group.push(task) === 1) groups.set(`${task.batch_id} ${name}`, group);
  }
  return [...groups.values()].map((group) => {
    const ids = new Set<string | undefined>(group.map(({ id }) => id));
    return group.filter(({ spec }) => !ids.has(spec.follow_up_of));
  });
}

function compare(tasks: readonly Task[]): Comparison {
  const [first] = tasks as [Task];
  const keys = Object.keys(valuesOf(first));
  const ranked = bestFirst(tasks).map((task) => ({ task, values: valuesOf(task) }));
  const forms = keys.map((key) => {
    const all = [...new Set(ranked.map(({ values }) => values[key] ?? ''))];
    return new Map(shortForms(key, all).map((form, place) => [all[place], form]));
  });
  const cells = ranked.map(({ task, values }): RankedCell => {
    const { verification, warnings = [] } = resultOf(task) ?? {};
    const checks = verification?.passed ? 'passed' : 'failed';
    return {
      task,
      values,
      shown: keys.map((key, place) => forms[place]?.get(values[key]) ?? ''),
      checks: verification ? checks : undefined,
      warnings: warnings.map(({ code }) => code),
      timeMs: timeOf(task),
    };
  });
  return { name: matrixOf(first) as string, keys, cells };
}

/** One for each matrix among `tasks`. Cells that are equal keep their order. */
export function compareCells(tasks: readonly Task[]): Comparison[] {
  return byMatrix(tasks).map(compare);
}

/** The matrix that `task` is a cell of, if it is one. */
export async function comparisonAround(client: Client, task: Task): Promise<Comparison | undefined> {
  const name = matrixOf(task);
  if (name === undefined) return undefined;
  const filter = { batch_id: task.batch_id as string, label: `${MATRIX_LABEL}:${name}`, brief: true };
  return compareCells((await client.tasks(filter).all()).reverse())[0];
}

/** The same list, with the cells of each matrix together and best first, where the first of them stood. */
export function withCellsTogether(tasks: readonly Task[]): Task[] {
  const groups = byMatrix(tasks);
  const cells = new Set(groups.flat());
  const ranked = new Map(groups.map((group) => [group[0], bestFirst(group)]));
  return tasks.flatMap((task) => (cells.has(task) ? (ranked.get(task) ?? []) : task));
}

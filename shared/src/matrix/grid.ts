// One task with a matrix: what is wrong with it, what it comes to, and its cells.
import { fillTemplate } from '../placeholders.js';
import type { FieldError } from '../problem.js';
import { plainAddress } from '../repository.js';
import { shellQuote } from '../shell.js';
import { taskTitle } from '../task-rules.js';
import { type TaskInput, taskInputSchema } from '../task-spec.js';
import { check, compiled, suggestion } from '../validation.js';
import { cut, labelText, MATRIX_LABEL, shortForms, VALUE_LABEL_PREFIX } from './cell-labels.js';
import { type Axes, placeholderFor, TaskTemplate, templateOf, type Values } from './task-template.js';

/** The keys that set a field with no placeholder. */
const FIELD_KEYS = ['runner', 'model', 'repo', 'ref'];
const LONGEST_TITLE = 60;
/** It leaves room for the number that tells equal names apart. */
const LONGEST_NAME = 240;

export interface Cell {
  task: TaskInput;
  values: Values;
}

/** Puts a placeholder in each field that a key sets, unless the field is built from one already. */
export function withFieldKeys(task: TaskInput, axes: Axes): TaskInput {
  const set = (holder: object | undefined, keys: string[]): Record<string, string> => {
    const isBuilt = (key: string): boolean =>
      templateOf(String(holder?.[key as keyof object] ?? '')).names.includes(key);
    return Object.fromEntries(
      keys.filter((key) => axes.has(key) && !isBuilt(key)).map((key) => [key, placeholderFor(key)]),
    );
  };
  const parts = set(task.workspace, ['repo', 'ref']);
  const workspace = { ...task.workspace, ...parts } as TaskInput['workspace'];
  return { ...task, ...set(task, ['runner', 'model']), ...(Object.keys(parts).length > 0 && { workspace }) };
}

export class Grid {
  private readonly template: TaskTemplate;
  private readonly keysInName: string[];
  private readonly shown: Map<string, string[]>;
  private readonly branches = new Set<string>();

  /** `task` has been through `withFieldKeys`. `label` tells this matrix from the batch's others. */
  constructor(
    readonly task: TaskInput,
    readonly axes: Axes,
    private readonly label: string,
  ) {
    this.template = new TaskTemplate(task, axes);
    this.keysInName = templateOf(task.name ?? '').names;
    this.shown = new Map([...axes].map(([key, values]) => [key, shortForms(key, values)]));
  }

  get size(): number {
    return [...this.axes.values()].reduce((product, { length }) => product * length, 1);
  }

  /** About how much new text a cell holds, on average. */
  get cellLength(): number {
    let length = this.template.length + JSON.stringify(this.task.labels ?? {}).length;
    for (const [key, values] of this.axes) {
      const mean = values.reduce((sum, value) => sum + shellQuote(value).length, 0) / values.length;
      length += mean * (1 + (this.template.uses.get(key) ?? 0));
    }
    return length;
  }

  /** `pairingKeys` choose the cell of another matrix that each cell builds on, which is a use too. */
  faults(pairingKeys: ReadonlySet<string>): FieldError[] {
    const errors = [...this.template.errors];
    for (const [key, values] of this.axes) {
      const path = `matrix.${key}`;
      const seen = new Set<string>();
      const repeated = values.find((value) => seen.size === seen.add(value).size);
      if (repeated !== undefined) errors.push({ path, message: `lists ${JSON.stringify(cut(repeated, 60))} twice` });
      if (this.template.uses.has(key) || pairingKeys.has(key) || this.template.errors.length > 0) continue;
      const advice = suggestion(key, FIELD_KEYS) || `; write ${placeholderFor(key)} in a field, if only in "name"`;
      errors.push({ path, message: `is never used, so its cells would be alike${advice}` });
    }
    return errors;
  }

  /** The last key changes fastest. */
  cell(number: number): Cell | FieldError[] {
    const values = new Map<string, string>();
    const labels: Record<string, string> = { [MATRIX_LABEL]: this.label };
    const words: string[] = [];
    let stride = this.size;
    for (const [key, all] of this.axes) {
      stride /= all.length;
      const place = Math.floor(number / stride) % all.length;
      values.set(key, all[place] as string);
      labels[VALUE_LABEL_PREFIX + key] = labelText(all[place] as string);
      if (!this.keysInName.includes(key)) words.push(this.shown.get(key)?.[place] as string);
    }
    const filled = this.template.fill(values);
    const title =
      (filled.name ?? this.task.name) || cut(withKeysShown(taskTitle(this.task)), LONGEST_TITLE) || this.label;
    filled.name = words.length > 0 ? cut(`${title} (${words.join(', ')})`, LONGEST_NAME) : title;
    filled.labels = { ...(filled.labels ?? this.task.labels), ...labels };
    const errors = check(compiled(taskInputSchema), filled).errors ?? this.sharedBranch({ ...this.task, ...filled });
    if (errors.length === 0) return { task: { ...this.task, ...filled }, values };
    return errors.map(({ path, message }) => ({
      path,
      message: `${message}, in the cell ${JSON.stringify(cut(filled.name ?? '', 100))}`,
    }));
  }

  private sharedBranch({ workspace }: TaskInput): FieldError[] {
    if (workspace?.branch === undefined) return [];
    const place = JSON.stringify([plainAddress(workspace.repo), workspace.branch]);
    if (this.branches.size < this.branches.add(place).size) return [];
    const key = [...this.axes].find(([name, values]) => name !== 'repo' && values.length > 1)?.[0] ?? 'repo';
    const message = `would be pushed to by several cells; give each its own, as in "fix-${placeholderFor(key)}"`;
    return [{ path: 'workspace.branch', message }];
  }
}

/** `fix-${{ matrix.repo }}` as `fix-{repo}`. */
export function withKeysShown(text: string): string {
  return fillTemplate(templateOf(text), (key) => `{${key}}`);
}

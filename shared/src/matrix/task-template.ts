// The fields of a task that hold `${{ matrix.NAME }}`, read once and then filled for each cell.

import { formatBytes } from '../limits.js';
import { fillTemplate, parseTemplate, type Template } from '../placeholders.js';
import { type FieldError, Refusal } from '../problem.js';
import { isPlainStep } from '../setup-steps.js';
import type { Command, SetupStep, TaskInput } from '../task-spec.js';
import { handedOnIndex, isPlainWord, isShell, placesBetween, quoteFor, scriptIndex } from './shell-places.js';

/** A cell's value for each key. */
export type Values = ReadonlyMap<string, string>;
export const NO_VALUES: Values = new Map();
/** All values of each key. */
export type Axes = ReadonlyMap<string, readonly string[]>;
type Fill = (values: Values) => unknown;

const PLACEHOLDER = /(\$?)\$\{\{ *matrix\.([^{}"\\]{0,200})\}\}/g;
/** To read shell text is slow, and a hub does it for a whole task at once. */
const MOST_SCRIPT_LENGTH = 256 * 1024;
const LONGEST_PROGRAM = 256;
const NUMBER_FIELDS = ['priority', 'max_iterations', 'max_cost_usd'];

export const placeholderFor = (key: string): string => `\${{ matrix.${key} }}`;
export const templateOf = (text: string): Template => parseTemplate(text, PLACEHOLDER);

/** The hub keeps a heavy value as text, which `JSON.stringify` gives back. */
export function holdsPlaceholder(value: unknown): boolean {
  return (typeof value === 'string' ? value : (JSON.stringify(value) ?? '')).search(PLACEHOLDER) >= 0;
}

export class TaskTemplate {
  readonly errors: FieldError[] = [];
  /** How many placeholders name each key. */
  readonly uses = new Map<string, number>();
  /** Of the text that each cell has its own copy of, before the values. */
  length = 0;
  private scriptLength = 0;
  private readonly fills = new Map<string, Fill>();
  /** For each key, a value that is no plain word. */
  private readonly oddValues: Map<string, string | undefined>;

  /** For each key, a value that names a shell, if it has one. */
  private readonly shellValues: Map<string, string[]>;

  constructor(
    task: TaskInput,
    private readonly axes: Axes,
  ) {
    this.oddValues = new Map([...axes].map(([key, values]) => [key, values.find((value) => !isPlainWord(value))]));
    this.shellValues = new Map([...axes].map(([key, values]) => [key, values.filter(isShell).slice(0, 1)]));
    for (const [field, value] of Object.entries(task)) {
      if (holdsPlaceholder(value)) this.fills.set(field, this.field(field, value));
    }
  }

  /** Only the fields that hold a placeholder. They have yet to be validated. */
  fill(values: Values): TaskInput {
    return Object.fromEntries([...this.fills].map(([field, fill]) => [field, fill(values)]));
  }

  private field(field: string, value: unknown): Fill {
    if (field === 'command') return this.command(field, value as Command);
    if (field === 'setup' || field === 'verify') {
      const steps = (value as SetupStep[]).map((step, index) => this.step(`${field}[${index}]`, step));
      return (values) => steps.map((fill) => fill(values));
    }
    const fill = this.json(field, value);
    if (!NUMBER_FIELDS.includes(field)) return fill;
    return (values) => {
      const text = fill(values) as string;
      return /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text;
    };
  }

  private step(path: string, step: SetupStep): Fill {
    if (isPlainStep(step)) return this.command(path, step);
    const run = this.command(`${path}.run`, step.run);
    const cache = step.cache && this.json(`${path}.cache`, step.cache);
    return (values) => ({ run: run(values), ...(cache && { cache: cache(values) }) });
  }

  private command(path: string, command: Command): Fill {
    if (typeof command === 'string') return this.script(path, command);
    const script = scriptIndex(command, (argument) => this.formsOf(argument));
    const handedOn = handedOnIndex(command, script >= 0);
    const keys = handedOn < 0 ? [] : command.slice(handedOn).flatMap((argument) => templateOf(argument).names);
    const odd = keys.find((key) => this.isOdd(key));
    if (odd !== undefined)
      this.refuseOdd(path, odd, 'in an argument that another shell reads', 'hand it over in "env" or in a file');
    if (script < 0) return this.json(path, command);
    const words = this.json(path, command.with(script, ''));
    const text = this.script(`${path}[${script}]`, command[script] as string);
    return (values) => (words(values) as unknown[]).with(script, text(values));
  }

  /** Only a program's name matters here, so an argument with several placeholders stands for itself. */
  private formsOf(argument: string): string[] {
    const template = templateOf(argument);
    const [key, another] = template.names;
    if (key === undefined || another !== undefined || argument.length > LONGEST_PROGRAM) return [argument];
    return (this.shellValues.get(key) ?? []).map((value) => fillTemplate(template, () => value));
  }

  private script(path: string, text: string): Fill {
    const template = this.parse(path, text);
    if (template.names.length === 0) return () => template.pieces[0];
    this.scriptLength += text.length;
    if (this.scriptLength > MOST_SCRIPT_LENGTH) {
      const limit = formatBytes(MOST_SCRIPT_LENGTH);
      throw new Refusal('too_large', `A task's commands that hold placeholders are past the limit of ${limit}`);
    }
    const places = placesBetween(template.pieces);
    for (const [index, place] of places.entries()) {
      const key = template.names[index] as string;
      if (place.quoting !== 'unsure' || !this.isOdd(key)) continue;
      const advice = `begin the command with the line value=${placeholderFor(key)} and write "$value" here`;
      this.refuseOdd(path, key, place.where, advice);
      break;
    }
    return (values) =>
      fillTemplate(template, (key, index) => quoteFor(places[index] ?? { quoting: 'bare' }, values.get(key) ?? ''));
  }

  private isOdd(key: string): boolean {
    return this.oddValues.get(key) !== undefined;
  }

  private refuseOdd(path: string, key: string, where: string, advice: string): void {
    const value = JSON.stringify(this.oddValues.get(key)?.slice(0, 60));
    const message = `${placeholderFor(key)} stands ${where}, where ${value} cannot be quoted safely; ${advice}`;
    this.errors.push({ path, message });
  }

  /** In JSON a placeholder can only stand inside a string. */
  private json(path: string, value: unknown): Fill {
    const template = this.parse(path, JSON.stringify(value));
    return (values) => JSON.parse(fillTemplate(template, (key) => JSON.stringify(values.get(key)).slice(1, -1)));
  }

  private parse(path: string, text: string): Template {
    const template = templateOf(text);
    this.length += text.length;
    for (const key of template.names) this.uses.set(key, (this.uses.get(key) ?? 0) + 1);
    const unknown = template.names.find((key) => !this.axes.has(key));
    if (unknown !== undefined) {
      const advice = `its keys are ${[...this.axes.keys()].join(', ')}. If it is meant as text, put another $ before it`;
      this.errors.push({ path, message: `${placeholderFor(unknown)} names no key of the matrix; ${advice}` });
    }
    return template;
  }
}

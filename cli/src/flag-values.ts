import { type Command, InvalidArgumentError } from 'commander';
import { durationProblem, parseDuration } from '../../shared/src/duration.js';
import { UsageError } from './exit-status.js';

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** For a flag that may be repeated, or hold several values with commas. */
export function collectList(value: string, earlier: string[] = []): string[] {
  return [
    ...earlier,
    ...value
      .split(',')
      .map((each) => each.trim())
      .filter(Boolean),
  ];
}

export function positiveInteger(value: string): number {
  if (!/^[1-9]\d{0,14}$/.test(value)) throw new InvalidArgumentError('It must be a whole number, 1 or more.');
  return Number(value);
}

export function milliseconds(value: string): number {
  const problem = durationProblem(value);
  if (problem) throw new InvalidArgumentError(`${/^\d/.test(problem) ? '' : 'It '}${problem}.`);
  return parseDuration(value);
}

/** `words` are what else the caller takes, for the refusal to name. */
export function toDollars(given: string, words: readonly string[] = []): number {
  if (/^\$?(\d+\.?\d*|\.\d+)$/.test(given)) return Number(given.replace('$', ''));
  const others = words.map((word) => `, or "${word}"`).join('');
  throw new UsageError(`"${given}" is not an amount; write dollars such as 25 or 0.50${others}`);
}

/** The API's `name:value` will do as well. */
export function splitLabel(text: string): [name: string, value: string] {
  const [, name, value = ''] = /^([^=:]+)[=:](.*)$/s.exec(text) ?? [];
  if (name === undefined) throw new UsageError(`--label: write "${text}" as name=value`);
  return [name, value];
}

/** For commands that act on tasks or on a batch. */
export function requireTasksOrBatch(command: Command, ids: readonly string[], batch: string | undefined): void {
  if (ids.length > 0 && batch !== undefined) command.error('give a task id or --batch, not both');
  if (ids.length === 0 && batch === undefined) command.error('give a task id, or --batch; see muster ls');
}

import { closest, distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { durationProblem, parseDuration } from './duration.js';
import { type FieldError, invalidRequest } from './problem.js';

const LONGEST_QUOTED_NAME = 64;
const LONGEST_PATH_STEP = 256;
/** A larger input is checked only as far as its first fault, since each fault costs far more than its value did. */
const VALUES_CHECKED_IN_FULL = 2_000;

/** `maxCost` and `Max-Cost` as `max_cost`. */
function snakeCase(name: string): string {
  const short = name.slice(0, LONGEST_QUOTED_NAME).trim();
  return short.replace(/(?<=[a-z])(?=[A-Z])|[\s-]+/g, '_').toLowerCase();
}

const sorted = (word: string): string => [...word].sort().join('');

/** The one of `known` that `name` is a slip of the hand for. A short word is a slip away from many others. */
export function misspelled(name: string, known: readonly string[]): string | undefined {
  if (known.length === 0) return undefined;
  const given = snakeCase(name);
  const swapped = known.find((each) => sorted(each) === sorted(given) && distance(given, each) <= 2);
  const nearest = closest(given, known);
  return swapped ?? (distance(given, nearest) <= Math.min(2, Math.floor(given.length / 4)) ? nearest : undefined);
}

/** `; did you mean "x"?` if one of `known` is near, and else nothing. */
export function suggestion(name: string, known: readonly string[]): string {
  const holds = (whole: string, part: string): boolean => part.length > 3 && `_${whole}_`.includes(`_${part}_`);
  const given = snakeCase(name);
  const related = known.filter((each) => holds(each, given) || holds(given, each));
  const best = misspelled(name, known) ?? (related.length === 1 ? related[0] : undefined);
  return best === undefined ? '' : `; did you mean "${best}"?`;
}

/** What to say after the name of a field that does not exist. `hints` are for words that are no misspelling. */
export function adviceOn(name: string, known: readonly string[], hints?: ReadonlyMap<string, string>): string {
  const hint = hints?.get(snakeCase(name));
  return hint ? `; ${hint}` : suggestion(name, known);
}

/** An object that refuses unknown keys, and names the known one that was meant. */
export function strictObject<Shape extends z.ZodRawShape>(
  shape: Shape,
  hints?: ReadonlyMap<string, string>,
): z.ZodObject<Shape, z.core.$strict> {
  const known = Object.keys(shape);
  const describe = (key: string): string =>
    `unknown field ${JSON.stringify(key.slice(0, LONGEST_QUOTED_NAME))}${adviceOn(key, known, hints)}`;
  const describeAll = (keys: string[]): string => keys.slice(0, 5).map(describe).join('; ').replaceAll('?;', '?');
  return z.strictObject(shape, {
    error: (issue) => (issue.code === 'unrecognized_keys' ? describeAll(issue.keys) : undefined),
  }) as z.ZodObject<Shape, z.core.$strict>;
}

const AS_ITS_FIRST_BRANCH = 'is not valid';

/** An optional field that also takes `rare`. Any other value is refused in the field's own words. */
export function orElse<Usual extends z.ZodType, Rare extends z.ZodType>(
  field: z.ZodOptional<Usual>,
  rare: Rare,
): z.ZodOptional<z.ZodUnion<readonly [Usual, Rare]>> {
  return z.union([field.unwrap(), rare], { error: AS_ITS_FIRST_BRANCH }).optional();
}

function makeFaultsFinal({ issues }: z.core.ParsePayload): void {
  for (const issue of issues) Object.assign(issue, { continue: false });
}

/** A list that may have thousands of items. zod would go on past each one that only breaks a bound or a pattern. */
export function longList<Item extends z.ZodType>(item: Item): z.ZodArray<Item> {
  return z.array(item.check(makeFaultsFinal));
}

/** A duration, kept as it was written. */
export const durationText = z
  .string({ error: (issue) => (issue.input === undefined ? undefined : durationProblem(issue.input)) })
  .check((context) => {
    const message = durationProblem(context.value);
    if (message) context.issues.push({ code: 'custom', message, input: context.value });
  })
  .meta({ description: 'A duration with a unit, at most 365 days', examples: ['90s', '1h30m'] });

export const positiveDurationText = durationText.refine((text) => parseDuration(text) > 0, 'must be longer than zero');

/** A duration in a setting, read as milliseconds. */
export const durationMs = positiveDurationText.transform(parseDuration);

export function formatPath(path: readonly PropertyKey[]): string {
  let text = '';
  for (const step of path) {
    text += typeof step === 'number' ? `[${step}]` : `${text ? '.' : ''}${String(step).slice(0, LONGEST_PATH_STEP)}`;
  }
  return text;
}

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'an object',
  record: 'an object',
};

function describeValue(value: unknown): string {
  if (value === null || typeof value === 'number' || typeof value === 'boolean') return String(value);
  return Array.isArray(value) ? 'a list' : (TYPE_NAMES[typeof value] ?? typeof value);
}

function plainMessage(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_value') return `must be one of ${issue.values.map(String).join(', ')}`;
  if (issue.code === 'invalid_key') return issue.issues[0]?.message;
  if (issue.code === 'too_small' && issue.origin !== 'number' && issue.minimum === 1) return 'must not be empty';
  if (issue.code === 'too_small' && issue.origin === 'number') {
    return `must be ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}`;
  }
  if (issue.code === 'too_big') {
    const unit = { string: ' characters', array: ' items' }[issue.origin as string] ?? '';
    return `is past the limit of ${issue.maximum}${unit}`;
  }
  if (issue.code !== 'invalid_type') return undefined;
  if (issue.input === undefined) return 'is required';
  const quotable = issue.expected === 'string' && ['number', 'boolean'].includes(typeof issue.input);
  const hint = quotable ? '; put it in quotes' : '';
  return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}, not ${describeValue(issue.input)}${hint}`;
}

function isWrongKind(issues: readonly z.core.$ZodIssue[]): boolean {
  return issues.some(({ code, path }) => path.length === 0 && (code === 'invalid_type' || code === 'invalid_value'));
}

function flatten(issues: readonly z.core.$ZodIssue[], prefix: readonly PropertyKey[]): FieldError[] {
  return issues.flatMap((issue) => {
    const path = [...prefix, ...issue.path];
    // Of a union's branches, the one of the value's own kind has the useful complaint.
    const branches = issue.code === 'invalid_union' ? issue.errors : [];
    const branch = branches.find((each) => issue.message === AS_ITS_FIRST_BRANCH || !isWrongKind(each));
    if (branch) return flatten(branch, path);
    if (issue.code === 'unrecognized_keys') path.push((issue.keys[0] ?? '').slice(0, LONGEST_QUOTED_NAME));
    return [{ path: formatPath(path), message: issue.message }];
  });
}

export type Checked<T> = { value: T; errors?: undefined } | { value?: undefined; errors: FieldError[] };

/** What is left of `allowance` once the values inside `value` are counted. It stops counting below zero. */
function allowanceAfter(value: unknown, allowance: number): number {
  if (typeof value !== 'object' || value === null) return allowance;
  let left = allowance;
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    if (--left < 0) break;
    left = allowanceAfter(value[key as keyof object], left);
  }
  return left;
}

const TO_THE_END = { error: plainMessage };
/** zod has this option for its own `validate`, and leaves it out of the type of `safeParse`. */
const TO_THE_FIRST_FAULT = { error: plainMessage, abortEarly: true };

/** Validates `input`, with errors worded for people. */
export function check<T>(schema: z.ZodType<T>, input: unknown): Checked<T> {
  const parsed = schema.safeParse(input, TO_THE_FIRST_FAULT);
  if (parsed.success) return { value: parsed.data };
  const isSmall = allowanceAfter(input, VALUES_CHECKED_IN_FULL) >= 0;
  const { issues } = (isSmall && schema.safeParse(input, TO_THE_END).error) || parsed.error;
  return { errors: flatten(issues, []) };
}

const compiledSchemas = new WeakMap<z.ZodType, z.ZodType>();

/** The same schema, several times quicker on valid input. It is compiled when first asked for. */
export function compiled<Schema extends z.ZodType>(schema: Schema): Schema {
  if (!compiledSchemas.has(schema)) compiledSchemas.set(schema, z.compile(schema));
  return compiledSchemas.get(schema) as Schema;
}

export function checkOrRefuse<T>(schema: z.ZodType<T>, input: unknown): T {
  const checked = check(schema, input);
  if (checked.errors) throw invalidRequest(checked.errors);
  return checked.value;
}

/** Whether `value` has more than `levels` arrays and objects inside one another. */
export function nestsDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (levels === 0) return true;
  if (Array.isArray(value)) return value.some((each) => nestsDeeperThan(each, levels - 1));
  for (const key in value) if (nestsDeeperThan(value[key as keyof object], levels - 1)) return true;
  return false;
}

const encoder = new TextEncoder();

export function fitsBytes(text: string, bytes: number): boolean {
  return text.length * 3 <= bytes || (text.length <= bytes && encoder.encode(text).length <= bytes);
}

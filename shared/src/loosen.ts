// What people write in a file, where its meaning is plain: `null` for a field that is not given, a number or a
// boolean in quotes, and one item where a list is wanted.

import { z } from 'zod';
import { isObject } from './json-object.js';
import { type Checked, check } from './validation.js';

type Schema = z.core.$ZodType;

export const accepts = (schema: Schema, value: unknown): boolean => z.safeParse(schema, value).success;

/** A sidecar's `sandbox:` with nothing after it may be meant as on, and must never be taken for off. Nor may a rule be dropped. */
const isGuard = (key: string, given: unknown): boolean =>
  key === 'repositories' || (key === 'sandbox' && given === null);

function loosenEntries(value: Record<string, unknown>, schemaOf: (key: string) => Schema | undefined): object {
  const entries = Object.entries(value).flatMap(([key, given]) => {
    const schema = schemaOf(key);
    if (!schema || isGuard(key, given)) return [[key, given]];
    return given === null && !accepts(schema, null) ? [] : [[key, loosen(schema, given)]];
  });
  return Object.fromEntries(entries);
}

function loosenList(item: Schema, value: unknown): unknown {
  if (Array.isArray(value)) return value.map((each) => loosen(item, each));
  // `a, b` may be meant as two. A command, which may itself be a list, is always one.
  const isOne = typeof value === 'string' ? !value.includes(',') || accepts(item, [value]) : value !== null;
  const only = loosen(item, value);
  return isOne && accepts(item, only) ? [only] : value;
}

/** What does not convert stays as it is, so that the schema words the complaint. */
function loosen(schema: Schema, value: unknown): unknown {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  if ('innerType' in def) return loosen(def.innerType, value);
  switch (def.type) {
    case 'pipe':
      return loosen(def.in._zod.def.type === 'transform' ? def.out : def.in, value);
    case 'object':
      if (!isObject(value)) return value;
      return loosenEntries(value, (key) => (Object.hasOwn(def.shape, key) ? def.shape[key] : undefined));
    case 'record':
      // An empty entry may have been meant as empty text, or as a runner with no settings.
      if (!isObject(value)) return value;
      return loosenEntries(value, (key) => (value[key] === null ? undefined : def.valueType));
    case 'array':
      return loosenList(def.element, value);
    case 'union':
      if (accepts(schema, value)) return value;
      return def.options.map((option) => loosen(option, value)).find((each) => accepts(schema, each)) ?? value;
    case 'number':
      return typeof value === 'string' && /^ *-?\d{1,15}(\.\d+)? *$/.test(value) ? Number(value) : value;
    case 'boolean':
      return typeof value === 'string' && /^(true|false)$/i.test(value) ? value.toLowerCase() === 'true' : value;
    default:
      return value;
  }
}

/** `check`, for what a person wrote in a file. */
export function checkWritten<T>(schema: z.ZodType<T>, input: unknown): Checked<T> {
  const strict = check(schema, input);
  return strict.errors ? check(schema, loosen(schema, input)) : strict;
}

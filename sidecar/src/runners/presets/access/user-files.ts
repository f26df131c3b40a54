// A CLI's own files in the home of the sidecar's user.
import { readFileSync } from 'node:fs';
import { parse } from 'jsonc-parser';
import { isObject, type JsonObject } from '../../../../../shared/src/json-object.js';

export function textAt(path: string | undefined): string | undefined {
  try {
    return path ? readFileSync(path, 'utf8') : undefined;
  } catch {
    return undefined;
  }
}

export const objectOf = (value: unknown): JsonObject => (isObject(value) ? value : {});
export const textOf = (value: unknown): string | undefined => (typeof value === 'string' && value ? value : undefined);

/** Empty if there is no such file. No error quotes it, since it may hold a key. */
export const jsonAt = (path: string | undefined): JsonObject => objectOf(parse(textAt(path) ?? '{}'));

export function entriesOf(value: unknown): [string, string][] {
  return Object.entries(objectOf(value)).map(([name, each]) => [name, String(each)]);
}

export function only(object: JsonObject, names: RegExp): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([name]) => names.test(name)));
}

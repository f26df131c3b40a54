// opencode's settings in the home of the sidecar's user, and in the runner's environment.
import { join } from 'node:path';
import { parse } from 'jsonc-parser';
import { isObject, type JsonObject } from '../../../../../shared/src/json-object.js';
import type { Variables } from './access.js';
import { jsonAt, objectOf } from './user-files.js';

export const configFolder = (env: Variables): string =>
  join(env.XDG_CONFIG_HOME || join(env.HOME ?? '/', '.config'), 'opencode');

function merged(under: JsonObject, over: JsonObject): JsonObject {
  const entries = Object.entries(over).map(([key, value]) => [
    key,
    isObject(value) ? merged(objectOf(under[key]), value) : value,
  ]);
  return { ...under, ...Object.fromEntries(entries) };
}

/** In opencode's own order, without a repository's. */
export function opencodeConfig(env: Variables): JsonObject {
  const files = ['config.json', 'opencode.json', 'opencode.jsonc'].map((name) => join(configFolder(env), name));
  const layers = [...files, env.OPENCODE_CONFIG].map(jsonAt);
  return [...layers, objectOf(parse(env.OPENCODE_CONFIG_CONTENT ?? '{}'))].reduce(merged);
}

import { dirname, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import { z } from 'zod';
import { lineAt } from '../documents/document.js';
import { checkWritten } from '../loosen.js';
import { type FieldError, messageOf, UserError } from '../problem.js';
import { expandHome } from './paths.js';
import { readTextFile, refuseCodeFence } from './text-file.js';
import { describeYamlFault } from './yaml-faults.js';

/**
 * How a flag's or a variable's text becomes a value. A `path` in a file is relative to that file. A `switch` is a
 * boolean or `json`, and to turn it on keeps the details that a weaker source gave.
 */
export type SettingKind = 'text' | 'path' | 'number' | 'boolean' | 'list' | 'json' | 'switch';

export interface SettingInfo {
  kind: SettingKind;
  help: string;
  /** A further variable that sets it, weaker than its own. */
  alias?: string;
}

/** One entry for each top-level key; the CLI makes its flags and its help from this. */
export type SettingsTable = Record<string, SettingInfo>;

export interface SettingSources {
  /** By setting key. Text is converted as a variable's is; other values are taken as they are. */
  flags?: Record<string, unknown>;
  env?: NodeJS.ProcessEnv;
  configFile?: string;
}

export const flagName = (key: string): string => `--${key.replaceAll('_', '-')}`;
export const variableName = (key: string): string => `MUSTER_${key.toUpperCase()}`;

/** A token as people paste or save it: the space around it is not part of it. */
export const secretSchema = z
  .string()
  .trim()
  .regex(/^[\x21-\x7e]+$/, 'must be printable ASCII with no spaces');

const BOOLEANS = new Map(Object.entries({ true: true, 1: true, yes: true, false: false, 0: false, no: false }));

/** Text that does not convert stays text, so that the schema words the complaint. */
function fromText(kind: SettingKind, text: string, origin: string): unknown {
  const trimmed = text.trim();
  if (kind === 'number') return /^-?\d+(\.\d+)?$/.test(trimmed) ? Number(trimmed) : text;
  if (kind === 'boolean') return BOOLEANS.get(trimmed.toLowerCase()) ?? text;
  if (kind === 'switch') return BOOLEANS.get(trimmed.toLowerCase()) ?? parseYaml(text, origin);
  if (kind === 'list') return trimmed.split(/\s*,\s*/).filter(Boolean);
  return kind === 'json' ? parseYaml(text, origin) : trimmed;
}

function parseYaml(given: string, source: string): unknown {
  refuseCodeFence(given, source);
  const lines = given.replace(/\r\n?/g, '\n');
  // JSON is YAML, but for the tabs that may indent it.
  const text = /^\s*[{[]/.test(lines) ? lines.replace(/^[ \t]+/gm, (indent) => ' '.repeat(indent.length)) : lines;
  // Pretty errors and the library's own warnings quote the file, which may hold a token.
  const document = parseDocument(text, { merge: true, prettyErrors: false, logLevel: 'error' });
  const [fault] = [...document.errors, ...document.warnings];
  if (fault) throw new UserError(`${source}:${lineAt(text, fault.pos[0])}: ${describeYamlFault(fault, text)}`);
  try {
    return document.toJS();
  } catch (error) {
    const advice = /^Unresolved alias/.test(messageOf(error)) ? '; put text that begins with * in quotes' : '';
    throw new UserError(`${source}: ${messageOf(error)}${advice}`);
  }
}

function readConfig(path: string): Record<string, unknown> {
  const content = parseYaml(readTextFile(path), path) ?? {};
  if (typeof content !== 'object' || Array.isArray(content)) {
    throw new UserError(`${path}: settings must be "key: value" pairs, in YAML or JSON`);
  }
  return content as Record<string, unknown>;
}

function describe({ path, message }: FieldError, origins: Map<string, string>): string {
  const origin = origins.get(path.split(/[.[]/)[0] ?? '');
  return [origin, path, message].filter(Boolean).join(': ');
}

/** Merges the sources (a flag beats a variable, which beats the file) and validates them. Throws a `UserError`. */
export function loadSettings<T>(schema: z.ZodType<T>, table: SettingsTable, sources: SettingSources): T {
  const { configFile, env = {}, flags = {} } = sources;
  const values = new Map<string, unknown>();
  const origins = new Map<string, string>();
  const set = (key: string, value: unknown, origin: string, folder = '.'): void => {
    if (table[key]?.kind === 'switch' && value === true && values.get(key)) return;
    const isPath = table[key]?.kind === 'path' && typeof value === 'string' && value !== '';
    values.set(key, isPath ? resolve(folder, expandHome(value, env)) : value);
    origins.set(key, origin);
  };
  if (configFile !== undefined) {
    for (const [key, value] of Object.entries(readConfig(configFile))) set(key, value, configFile, dirname(configFile));
  }
  for (const [key, { kind, alias }] of Object.entries(table)) {
    const variable = [variableName(key), alias].find((name) => name && env[name]?.trim());
    if (variable) set(key, fromText(kind, env[variable] as string, variable), variable);
    const flag = flags[key];
    if (flag !== undefined)
      set(key, typeof flag === 'string' ? fromText(kind, flag, flagName(key)) : flag, flagName(key));
  }
  const checked = checkWritten(schema, Object.fromEntries(values));
  if (checked.errors) throw new UserError(checked.errors.map((error) => describe(error, origins)).join('; '));
  return checked.value;
}

import { posix } from 'node:path';
import { shellQuote } from '../../../../shared/src/shell.js';
import { type StepCache, setupListSchema } from '../../../../shared/src/task-spec.js';
import type { TrackedFolder } from '../tracked-folder.js';

/** The paths of its cache are from the project's folder. */
export type Step = string | { run: string; cache: StepCache };

/** How to prepare and check one project. Its commands run in the project's folder. */
export interface Recipe {
  /** The program that a sidecar needs for it. */
  tool: string;
  setup: Step[];
  verify: string[];
  env?: Record<string, string>;
  /** Whether projects of this kind in its subfolders are parts of this one. */
  coversSubfolders?: boolean;
  /** A folder that its commands fill, and that git should ignore. */
  output?: string;
  remarks?: string[];
}

export interface Ecosystem {
  name: string;
  /** The names of the files that make a folder a project. */
  manifest: RegExp;
  /** Whether it counts only in a folder for which the others found no check. */
  isLastResort?: boolean;
  /** Throws a `UserError` if a manifest cannot be understood. */
  recipe(folder: TrackedFolder): Promise<Recipe | undefined>;
}

export function inFolder(path: string, command: string): string {
  return path ? `cd ${shellQuote(path.replace(/^-/, './-'))} && ${command}` : command;
}

/** No glob reads more into these. */
const PLAIN_PATH = /^(?:~\/)?[\p{L}\p{N}_ .@*/-]*$/u;

/** It loses a cache that a task could not have, such as one with too many paths. */
export function stepInFolder(path: string, step: Step): Step {
  if (typeof step === 'string') return inFolder(path, step);
  const fromRoot = (name: string): string => (name.startsWith('~/') ? name : posix.join(path, name));
  const [paths, key] = [step.cache.paths.map(fromRoot), step.cache.key.map(fromRoot)];
  const moved = { run: inFolder(path, step.run), cache: { paths, key } };
  const isPlain = !path.includes('*') && [...paths, ...key].every((name) => PLAIN_PATH.test(name));
  return isPlain && setupListSchema.safeParse([moved]).success ? moved : moved.run;
}

/** The table at `keys` in a parsed manifest, which may have any shape. */
export function tableAt(value: unknown, ...keys: string[]): Record<string, unknown> | undefined {
  const found = keys.reduce((inner, key) => Object(inner)[key], value);
  return typeof found === 'object' && found !== null && !Array.isArray(found) ? { ...found } : undefined;
}

export const textOf = (value: unknown): string => (typeof value === 'string' ? value : '');

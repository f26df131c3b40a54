import { shellQuote } from '../../../../shared/src/shell.js';
import type { TrackedFolder } from '../tracked-folder.js';

/** How to prepare and check one project. Its commands run in the project's folder. */
export interface Recipe {
  /** The program that a sidecar needs for it. */
  tool: string;
  setup: string[];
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

/** The table at `keys` in a parsed manifest, which may have any shape. */
export function tableAt(value: unknown, ...keys: string[]): Record<string, unknown> | undefined {
  const found = keys.reduce((inner, key) => Object(inner)[key], value);
  return typeof found === 'object' && found !== null && !Array.isArray(found) ? { ...found } : undefined;
}

export const textOf = (value: unknown): string => (typeof value === 'string' ? value : '');

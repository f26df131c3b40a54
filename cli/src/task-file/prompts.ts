// The two ways to give a prompt that only a file has: as plain text in a list, and as `prompt_file`.

import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { isObject } from '../../../shared/src/json-object.js';
import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import { expandHome } from '../../../shared/src/node/paths.js';
import { readTextFile } from '../../../shared/src/node/text-file.js';
import { type FieldError, MOST_ERRORS, UserError } from '../../../shared/src/problem.js';
import { fieldNamed } from './table/fields.js';

/** The longest prompt, in UTF-16 with its mark. */
const LARGEST_FILE = 2 * LIMITS.promptBytes + 2;

export const PROMPT_FIELDS = ['prompt', 'prompt_file'];

/** For a task that has not been validated yet. */
export function saysWhatToDo(task: Record<string, unknown>): boolean {
  const isGiven = (field: string): boolean => (task[field] ?? null) !== null;
  return [...PROMPT_FIELDS, 'command', 'input'].some(isGiven) || String(task.catch_up) === 'true';
}

export class Prompts {
  readonly errors: FieldError[] = [];
  private length = 0;

  constructor(private readonly folder: string) {}

  /** For a task that has not been validated yet. `prefix` begins the paths of its errors. */
  resolve(task: unknown, prefix: string): unknown {
    if (typeof task === 'string') {
      if (task.trim() === '') this.errors.push({ path: `${prefix}prompt`, message: 'must not be empty' });
      return { prompt: task };
    }
    if (!isObject(task)) return task;
    if (prefix.startsWith('tasks[') && mayBeUnquotedPrompt(task))
      this.errors.push({ path: prefix.slice(0, -1), message: 'if this line is a prompt, put all of it in quotes' });
    if (task.prompt_file === undefined) return task;
    const { prompt_file: path, ...rest } = task;
    if (path === null || this.errors.length >= MOST_ERRORS) return rest;
    try {
      if ((rest.prompt ?? null) !== null) throw new UserError('cannot be given together with "prompt"');
      return { ...rest, prompt: this.read(path) };
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      this.errors.push({ path: `${prefix}prompt_file`, message: error.message });
      return rest;
    }
  }

  /** An empty field counts as not given, but an agent must not be paid to run with no prompt. `beside` are defaults and flags. */
  refuseBlank(task: unknown, prefix: string, ...beside: unknown[]): void {
    if (!isObject(task)) return;
    const layers = [task, ...beside].filter(isObject);
    const blank = PROMPT_FIELDS.find((field) => layers.some((layer) => layer[field] === null));
    if (blank && !layers.some(saysWhatToDo))
      this.errors.push({ path: prefix + blank, message: 'is empty; fill it in, or remove it' });
  }

  private read(given: unknown): string {
    if (typeof given !== 'string' || !/^[^\0]+$/.test(given)) throw new UserError('must be the path of one file');
    if (given.includes('${{')) throw new UserError('cannot hold a placeholder, though the text of the file can');
    const path = resolve(this.folder, expandHome(given, process.env));
    if (!isReadable(path)) throw new UserError(`${path} must be a file of ${formatBytes(LIMITS.promptBytes)} at most`);
    if (this.length > LIMITS.batchRequestBytes)
      throw new UserError(`the prompts are past the limit of ${formatBytes(LIMITS.batchRequestBytes)} in all`);
    const text = readTextFile(path);
    if (text.trim() === '') throw new UserError(`${path} is empty`);
    this.length += text.length;
    return text;
  }
}

/** YAML makes a field of what stands before the colon in `- Orders: add an index`. One plain word is more likely misspelt. */
function mayBeUnquotedPrompt(task: object): boolean {
  const [key = '', ...others] = Object.keys(task);
  return others.length === 0 && /[^a-z_]/.test(key) && fieldNamed(key) === undefined;
}

/** A pipe or a device may never end. `readTextFile` has the words for any other fault. */
function isReadable(path: string): boolean {
  try {
    const stats = statSync(path);
    return stats.isDirectory() || (stats.isFile() && stats.size <= LARGEST_FILE);
  } catch {
    return true;
  }
}

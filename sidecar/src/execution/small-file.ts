import { readFileSync, statSync } from 'node:fs';
import { formatBytes } from '../../../shared/src/limits.js';

/** Reads a file that a task can replace with a huge one, or with a pipe that never ends. Nothing if there is none. */
export function readSmallFile(path: string, limitBytes: number): string | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return undefined;
  if (!stats.isFile() || stats.size > limitBytes)
    throw new Error(`${path} is not a file of at most ${formatBytes(limitBytes)}`);
  return readFileSync(path, 'utf8');
}

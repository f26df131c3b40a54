import { statSync } from 'node:fs';

/** Tells a file from a later one at the same path, for as long as the first is open. Nothing if none can be reached. */
export function inodeOf(path: string): bigint | undefined {
  try {
    return statSync(path, { bigint: true }).ino;
  } catch {
    return undefined;
  }
}

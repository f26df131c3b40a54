import { copyFileSync, existsSync, mkdtempSync, rmSync, statSync, utimesSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

/** Runs `use` with an empty folder, which lasts as long as it does. */
export async function withScratch<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(resolve(tmpdir()), 'muster-'));
  try {
    return await use(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Git trusts an entry only if it is older than the index, so the copy must not look newer. Returns `copy`. */
export function copyIndex(from: string, copy: string): string {
  const seconds = Math.floor((statSync(from, { throwIfNoEntry: false })?.mtimeMs ?? 0) / 1_000);
  if (!existsSync(from)) return copy;
  copyFileSync(from, copy);
  utimesSync(copy, seconds, seconds);
  return copy;
}

// The files in an agent CLI's own folder. In a sandbox the task chooses where that is, and can put a link or a pipe in
// the place of any file or folder at any moment. So each step of a search, and each read, goes through the fence.
import { type FileHandle, lstat, open, opendir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import picomatch from 'picomatch';
import type { Executor } from '../../execution/executor.js';
import { type Fence, pin, READ_AT_ONCE } from '../../sandbox/fence.js';
import type { CliHome } from '../local-session.js';

const MOST_FOUND = 1_000;

/** Where a CLI runs. Without a sandbox, `env` is enough. */
export interface CliPlace {
  env: Record<string, string>;
  /** Its working folder, as it sees that. */
  folder?: string;
  fence?: Fence;
  outside?(path: string): string;
}

/** A file in a CLI's own folder, as it was at one moment. */
export interface HomeFile {
  /** Under that folder. */
  name: string;
  path: string;
  fence?: Fence;
  bytes: number;
  changedAt: number;
  /** Differs once the file has been written to or replaced. */
  stamp: string;
}

export function placeOf(executor: Executor, folder: string): CliPlace {
  const { env, fence } = executor;
  return { env, folder: executor.inside(folder), fence, outside: (path) => executor.outside(path) };
}

/** The sidecar's name for a path that the CLI has named. */
export function pathOutside(named: string, { folder = '.', outside }: CliPlace): string {
  const path = resolve(folder, named);
  return outside?.(path) ?? path;
}

export function homeOf(
  format: { home(env: Record<string, string>): string | undefined },
  place: CliPlace,
): CliHome | undefined {
  const named = format.home(place.env);
  return named ? { home: pathOutside(named, place), fence: place.fence } : undefined;
}

/** Nothing unless it is a plain file. */
export async function lookAt({ home, fence }: CliHome, name: string): Promise<HomeFile | undefined> {
  const path = join(home, name);
  const folder = pin(dirname(path), fence);
  if (!folder) return undefined;
  const stats = await lstat(join(folder.path, basename(path))).catch(() => undefined);
  folder.release();
  if (!stats?.isFile()) return undefined;
  const { ino, size: bytes, mtimeMs: changedAt } = stats;
  return { name, path, fence, bytes, changedAt, stamp: `${ino}:${bytes}:${changedAt}` };
}

async function* entriesOf(path: string, fence: Fence | undefined): AsyncGenerator<string> {
  const folder = pin(path, fence);
  if (!folder) return;
  const entries = await opendir(folder.path, { bufferSize: 256 }).catch(() => undefined);
  folder.release();
  for await (const { name } of entries ?? []) yield name;
}

/** The files that match `pattern`, newest first. A `*` stands for a part of one name. Throws once `signal` aborts. */
export async function findFiles(place: CliHome, pattern: string, signal: AbortSignal): Promise<HomeFile[]> {
  const steps = pattern.split('/').map((step) => (step.includes('*') ? picomatch(step) : step));
  const found: HomeFile[] = [];
  async function search(name: string, depth: number): Promise<void> {
    const step = steps[depth];
    if (typeof step === 'string') return search(join(name, step), depth + 1);
    if (!step) {
      const file = await lookAt(place, name);
      if (file) found.push(file);
      return;
    }
    for await (const entry of entriesOf(join(place.home, name), place.fence)) {
      signal.throwIfAborted();
      if (found.length >= MOST_FOUND) return;
      if (step(entry)) await search(join(name, entry), depth + 1);
    }
  }
  await search('', 0);
  return found.sort((first, second) => second.changedAt - first.changedAt);
}

/** What is at its path by now may be another file. */
export async function openFile({ path, fence }: HomeFile): Promise<FileHandle> {
  const file = pin(path, fence);
  try {
    if (!file?.stats.isFile()) throw new Error('its file is gone');
    return await open(file.path, READ_AT_ONCE);
  } finally {
    file?.release();
  }
}

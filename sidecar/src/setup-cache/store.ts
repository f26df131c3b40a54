// The entries on the sidecar's disk. Each is a folder that gets its name only once it is whole, and loses it before
// it is removed, so a crash leaves no half of one. The folder's time is that of its last use.
import { randomUUID } from 'node:crypto';
import { mkdir, readFile, rename, stat, statfs, utimes, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { z } from 'zod';
import { entriesOf, removeTree } from '../execution/clean-up.js';
import type { Host } from '../execution/host.js';
import { inTurn } from '../workspace/turns.js';
import { AREA_NAMES, type AreaName } from './areas.js';
import { Fills } from './fills.js';
import { relocationSchema } from './relocation.js';

/** So that packages whose versions are not locked do not stay as they are for ever. */
const LONGEST_LIFE_MS = 7 * 86_400_000;
const MOST_ENTRIES = 1_000;
const MANIFEST = 'entry.json';
const UNFINISHED = 'unfinished-';
const NEVER_ABORTED = new AbortController().signal;

const partSchema = z.object({
  area: z.enum(AREA_NAMES),
  paths: z.array(z.string()),
  bytes: z.number(),
  modifiedAt: z.number(),
  relocation: relocationSchema.optional(),
});
export type Part = z.infer<typeof partSchema>;
const manifestSchema = z.object({ savedAt: z.number(), parts: z.array(partSchema).min(1) });

export interface Entry {
  folder: string;
  parts: Part[];
}

export const archiveIn = (folder: string, area: AreaName): string => join(folder, `${area}.tar`);
export const bytesOf = (parts: readonly Part[]): number => parts.reduce((sum, { bytes }) => sum + bytes, 0);

export class CacheStore {
  readonly fills = new Fills();
  private readonly root: string;
  /** How many attempts are reading each entry, by its folder. */
  private readonly readers = new Map<string, number>();

  private constructor(
    private readonly host: Pick<Host, 'dataDir' | 'clock'>,
    readonly limitBytes: number,
  ) {
    this.root = join(host.dataDir, 'setup-cache');
  }

  static async open(host: Pick<Host, 'dataDir' | 'clock'>, limitBytes: number): Promise<CacheStore> {
    const store = new CacheStore(host, limitBytes);
    for (const path of await entriesOf(store.root)) if (isUnfinished(path)) await removeTree(path);
    return store;
  }

  /** Calls `use` with the entry, if there is one, and keeps it meanwhile. If `use` fails, the next save replaces it. */
  async read(key: string, use: (entry: Entry) => Promise<void>): Promise<Entry | undefined> {
    const folder = join(this.root, key);
    this.readers.set(folder, (this.readers.get(folder) ?? 0) + 1);
    try {
      const entry = await this.load(folder);
      if (!entry) return undefined;
      await this.touch(folder).catch(() => {});
      await use(entry);
      return entry;
    } finally {
      const left = (this.readers.get(folder) ?? 1) - 1;
      if (left > 0) this.readers.set(folder, left);
      else this.readers.delete(folder);
    }
  }

  /** `fill` writes the archives into a folder, in `roomBytes` at most. */
  async save(key: string, fill: (folder: string, roomBytes: number) => Promise<Part[]>): Promise<Part[]> {
    const draft = this.unfinishedName();
    try {
      await mkdir(draft, { recursive: true, mode: 0o700 });
      const { bavail, bsize } = await statfs(draft);
      // The other half is for the tasks' own copies.
      const parts = await fill(draft, Math.min(this.limitBytes, Math.floor((bavail * bsize) / 2)));
      const manifest = JSON.stringify({ savedAt: this.host.clock.now(), parts });
      await writeFile(join(draft, MANIFEST), manifest, { mode: 0o400, flush: true });
      await this.alone(async () => {
        const folder = join(this.root, key);
        await this.remove(folder);
        if (!(await this.evict(bytesOf(parts)))) throw new Error('the cache is full of entries that are in use');
        await this.touch(draft);
        await rename(draft, folder);
      });
      return parts;
    } finally {
      await removeTree(draft);
    }
  }

  /** Removes what is old, damaged or past the limit, and more while `isDiskFull`. */
  async trim(isDiskFull: () => boolean): Promise<void> {
    await this.alone(() => this.evict(0, isDiskFull));
  }

  private alone<T>(step: () => Promise<T>): Promise<T> {
    return inTurn(this.root, NEVER_ABORTED, step);
  }

  /** The least recently used go first. Returns whether `neededBytes` more now fit. */
  private async evict(neededBytes: number, isDiskFull?: () => boolean): Promise<boolean> {
    const kept: { folder: string; bytes: number; usedAt: number }[] = [];
    for (const folder of (await entriesOf(this.root)).filter((path) => !isUnfinished(path))) {
      const [entry, stats] = await Promise.all([this.load(folder), stat(folder).catch(() => undefined)]);
      if (entry && stats) kept.push({ folder, bytes: bytesOf(entry.parts), usedAt: stats.mtimeMs });
      else await this.remove(folder);
    }
    let total = kept.reduce((sum, { bytes }) => sum + bytes, neededBytes);
    let count = kept.length;
    for (const { folder, bytes } of kept.sort((a, b) => a.usedAt - b.usedAt)) {
      if (total <= this.limitBytes && count < MOST_ENTRIES && !isDiskFull?.()) break;
      if (!(await this.remove(folder))) continue;
      total -= bytes;
      count--;
    }
    return total <= this.limitBytes;
  }

  /** Nothing if it is missing, too old, or not as it was saved. */
  private async load(folder: string): Promise<Entry | undefined> {
    try {
      const { savedAt, parts } = manifestSchema.parse(JSON.parse(await readFile(join(folder, MANIFEST), 'utf8')));
      for (const { area, bytes, modifiedAt } of parts) {
        const { size, mtimeMs } = await stat(archiveIn(folder, area));
        if (size !== bytes || mtimeMs !== modifiedAt) return undefined;
      }
      return this.host.clock.now() - savedAt < LONGEST_LIFE_MS ? { folder, parts } : undefined;
    } catch {
      return undefined;
    }
  }

  /** Returns whether it went. One that is being read stays. */
  private async remove(folder: string): Promise<boolean> {
    if (this.readers.has(folder)) return false;
    const doomed = this.unfinishedName();
    try {
      await rename(folder, doomed);
    } catch {
      return false;
    }
    await removeTree(doomed);
    return true;
  }

  private touch(folder: string): Promise<void> {
    const now = new Date(this.host.clock.now());
    return utimes(folder, now, now);
  }

  private unfinishedName(): string {
    return join(this.root, UNFINISHED + randomUUID());
  }
}

function isUnfinished(path: string): boolean {
  return basename(path).startsWith(UNFINISHED);
}

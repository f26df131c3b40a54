import { createHash } from 'node:crypto';
import { basename, join } from 'node:path';
import type { Clock } from '../../../shared/src/clock.js';
import type { Command, StepCache } from '../../../shared/src/task-spec.js';
import type { Executor } from '../execution/executor.js';
import { pack, unpack } from './archives.js';
import { type Area, areasOf, isInHome, presentPaths } from './areas.js';
import { Helpers } from './helpers.js';
import { KeyFiles, listFiles, refuseTrackedPaths } from './key-files.js';
import { planRelocation, relocationScript } from './relocation.js';
import { archiveIn, type CacheStore, type Part } from './store.js';
import { markTime, refuseStrayWrites } from './stray-writes.js';
import { toolchainOf } from './toolchain.js';

/** Raise it when an entry of the version before would be misread. */
const FORMAT = 1;

export interface StepPlace {
  executor: Executor;
  store: CacheStore;
  clock: Clock;
  signal: AbortSignal;
  checkout: string;
}

/** The files of one setup step with a cache, in one attempt. A method that throws says why, as a clause for the log. */
export class CachedStep {
  private readonly helpers: Helpers;
  private readonly areas: Area[];
  /** Only a sandbox has a home of its own. */
  private readonly ownHome?: string;

  constructor(
    private readonly place: StepPlace,
    private readonly command: Command,
    private readonly cache: StepCache,
  ) {
    const { executor, checkout, signal } = place;
    this.helpers = new Helpers(executor, checkout, signal);
    this.ownHome = executor.fence && executor.env.HOME;
    this.areas = areasOf(cache.paths, executor.inside(checkout), this.ownHome);
  }

  /** `context` is all else that decides what the step makes. */
  async key(context: unknown): Promise<string> {
    const { helpers, command, cache, ownHome } = this;
    const { executor, checkout, signal } = this.place;
    const inHome = cache.paths.find(isInHome);
    if (inHome && !ownHome) throw new Error(`without a sandbox ${inHome} is in the home that all tasks share`);
    const listed = await listFiles(helpers, cache);
    refuseTrackedPaths(listed, cache.paths);
    const files = await new KeyFiles(checkout, executor.fence, signal).hashes(listed, cache.key);
    const toolchain = await toolchainOf(helpers, command, executor.env, ownHome);
    const all = [FORMAT, process.platform, process.arch, context, command, cache, files, toolchain];
    return createHash('sha256').update(JSON.stringify(all)).digest('hex');
  }

  /** Nothing if there is no such entry. */
  async restore(key: string): Promise<Part[] | undefined> {
    const { store, checkout } = this.place;
    const entry = await store.read(key, ({ folder, parts }) => {
      const unpackings = this.areas.flatMap((area) =>
        parts
          .filter((part) => part.area === area.name)
          .map(({ paths, relocation }) => {
            const adjust = relocation ? relocationScript(relocation, basename(checkout)) : '';
            return { area, paths, adjust, file: archiveIn(folder, area.name) };
          }),
      );
      return unpack(this.helpers, unpackings);
    });
    return entry?.parts;
  }

  /** Call it before the step runs, if `save` is to follow. */
  watchWrites(): Promise<void> {
    return markTime(this.marker, this.place.clock);
  }

  async save(key: string): Promise<Part[]> {
    const { helpers } = this;
    const made: [Area, string[]][] = [];
    for (const area of this.areas) {
      const paths = await presentPaths(helpers, area);
      await refuseStrayWrites(helpers, area, paths, this.marker);
      if (paths.length > 0) made.push([area, paths]);
    }
    if (made.length === 0) throw new Error(`the step made none of ${this.cache.paths.join(', ')}`);
    return this.place.store.save(key, async (folder, roomBytes) => {
      const parts: Part[] = [];
      let left = roomBytes;
      for (const [area, paths] of made) {
        const movesEachTime = area.root === this.place.checkout;
        const relocation = movesEachTime ? await planRelocation(helpers, basename(area.root), paths) : undefined;
        const packed = await pack(helpers, area, paths, { file: archiveIn(folder, area.name), roomBytes: left });
        left -= packed.bytes;
        parts.push({ area: area.name, paths, relocation, ...packed });
      }
      return parts;
    });
  }

  private get marker(): string {
    return join(this.place.executor.folder.folder('setup-cache'), 'step-began');
  }
}

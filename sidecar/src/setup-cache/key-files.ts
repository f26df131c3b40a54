// What the checkout's files mean for a step's entry.
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import picomatch from 'picomatch';
import type { StepCache } from '../../../shared/src/task-spec.js';
import { type Fence, pin } from '../sandbox/fence.js';
import { inCheckout, plainPath } from './areas.js';
import type { Helpers } from './helpers.js';

const MOST_FILES = 10_000;
const MOST_BYTES = 256 * 1024 * 1024;
const LISTED = /^(?:\? |\w (\d+) (\w+) \d\t)(.*)$/s;
const SUBMODULE_MODE = '160000';

export interface ListedFile {
  name: string;
  isTracked: boolean;
  /** Of a submodule. */
  commit?: string;
}

/** The files that git does not ignore, in the folders where `key` and `paths` can match. */
export async function listFiles(helpers: Helpers, { key, paths }: StepCache): Promise<ListedFile[]> {
  const folders = inCheckout([...key, ...paths]).map((glob) => picomatch.scan(glob).base || '.');
  if (folders.length === 0) return [];
  const lines = await helpers.names({
    does: "list the checkout's files",
    text: 'git --literal-pathspecs -c core.fsmonitor= ls-files -z -t --stage --others --exclude-standard -- "$@"',
    args: [...new Set(folders)],
  });
  return lines.map((line) => {
    const [, mode, id, name = ''] = LISTED.exec(line) ?? [];
    return { name, isTracked: mode !== undefined, commit: mode === SUBMODULE_MODE ? id : undefined };
  });
}

/** An entry would put another commit's files in their place, or undo an agent's work. */
export function refuseTrackedPaths(files: readonly ListedFile[], paths: readonly string[]): void {
  const literal = (text: string): string => text.replace(/[^\w/]/g, '\\$&');
  for (const path of inCheckout(paths)) {
    const covered = new RegExp(`^${path.split('*').map(literal).join('[^/]*')}(?:/|$)`);
    const tracked = files.find(({ name, isTracked }) => isTracked && covered.test(name));
    if (tracked) throw new Error(`"paths" covers ${tracked.name}, which git tracks`);
  }
}

/** Reads key files, within one bound for them all. */
export class KeyFiles {
  private files = 0;
  private bytes = 0;

  constructor(
    private readonly checkout: string,
    private readonly fence: Fence | undefined,
    private readonly signal: AbortSignal,
  ) {}

  /** Each file's name and hash. A glob that matches nothing is an error, or a slip in it would match every commit. */
  async hashes(listed: readonly ListedFile[], globs: readonly string[]): Promise<[string, string][]> {
    const hashes: [string, string][] = [];
    for (const glob of globs.map(plainPath)) {
      const isMatch = picomatch([glob, `${glob}/**`], { dot: true });
      const commits = new Map(listed.filter(({ name }) => isMatch(name)).map(({ name, commit }) => [name, commit]));
      const before = hashes.length;
      // A file that is named in full counts even if git ignores it, or has it in a submodule.
      for (const name of [...new Set([glob, ...commits.keys()])].sort()) {
        const hash = commits.get(name) ?? (await this.hashOf(name));
        if (hash) hashes.push([name, hash]);
      }
      if (hashes.length === before) throw new Error(`"${glob}" in "key" matches no file`);
    }
    return hashes;
  }

  private async hashOf(name: string): Promise<string | undefined> {
    const file = pin(join(this.checkout, name), this.fence);
    try {
      if (!file?.stats.isFile()) return undefined;
      this.bytes += file.stats.size;
      if (++this.files > MOST_FILES || this.bytes > MOST_BYTES) {
        throw new Error(`"key" matches more than ${MOST_FILES} files or ${MOST_BYTES / 2 ** 20} MiB`);
      }
      const hash = createHash('sha256');
      for await (const chunk of createReadStream(file.path, { signal: this.signal })) hash.update(chunk);
      return hash.digest('hex');
    } finally {
      file?.release();
    }
  }
}

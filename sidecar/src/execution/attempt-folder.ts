import { existsSync, lstatSync, mkdirSync, rmdirSync, unlinkSync } from 'node:fs';
import { mkdir, rename, utimes } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { AttemptRef } from '../../../shared/src/messages.js';
import { entriesOf, removeOldEntries, removeTree } from './clean-up.js';

/** For a checkout whose patch never reached the hub, so that a person can still rescue the work. */
const KEEP_MS = 7 * 86_400_000;
const PRIVATE = { recursive: true, mode: 0o700 };

const runningIn = (dataDir: string): string => join(dataDir, 'attempts');
const keptIn = (dataDir: string): string => join(dataDir, 'checkouts');

/** The one folder of an attempt: its checkout, and beside that Muster's own files. It is made on first use. */
export class AttemptFolder {
  private readonly root: string;
  private readonly files = new Set<string>();
  private isMade = false;

  constructor(
    private readonly dataDir: string,
    private readonly name: string,
  ) {
    this.root = join(runningIn(dataDir), name);
  }

  static of(dataDir: string, { task_id, generation }: AttemptRef): AttemptFolder {
    return new AttemptFolder(dataDir, `${task_id}.${generation}`);
  }

  /** It has the attempt's name, since tools such as Docker Compose name what they make after their folder. */
  get checkout(): string {
    return this.file(this.name);
  }

  /** The path of a file, which is not created. */
  file(name: string): string {
    if (!this.isMade) this.make();
    const path = join(this.root, name);
    this.files.add(path);
    return path;
  }

  /** The path of a folder, which is created. */
  folder(name: string): string {
    const path = this.file(name);
    mkdirSync(path, { recursive: true });
    return path;
  }

  /** Also makes it again, if something has removed it. */
  make(): void {
    mkdirSync(this.root, PRIVATE);
    this.isMade = true;
  }

  /** Moves the checkout to where it outlasts the attempt, and returns that place. Nothing if there is none. */
  async keepCheckout(): Promise<string | undefined> {
    if (!existsSync(join(this.root, this.name))) return undefined;
    const kept = join(keptIn(this.dataDir), this.name);
    await mkdir(keptIn(this.dataDir), PRIVATE);
    await removeTree(kept);
    await rename(this.checkout, kept);
    const now = new Date();
    await utimes(kept, now, now);
    return kept;
  }

  /** What cannot be removed now goes at the sidecar's next start. */
  remove(): Promise<void> | undefined {
    if (!this.isMade) return undefined;
    try {
      // Most attempts leave one small file, and this costs a fraction of a walk through the tree.
      for (const file of this.files) if (lstatSync(file, { throwIfNoEntry: false })) unlinkSync(file);
      rmdirSync(this.root);
      return undefined;
    } catch {
      return removeTree(this.root);
    }
  }
}

/** Removes the folders that an earlier run of the sidecar left. Their checkouts are kept. */
export async function clearAttemptFolders(dataDir: string): Promise<void> {
  for (const path of await entriesOf(runningIn(dataDir))) {
    await new AttemptFolder(dataDir, basename(path)).keepCheckout();
    await removeTree(path);
  }
  await mkdir(runningIn(dataDir), PRIVATE);
  await mkdir(keptIn(dataDir), PRIVATE);
}

export function removeOldCheckouts(dataDir: string, now: number): Promise<void> {
  return removeOldEntries(keptIn(dataDir), now - KEEP_MS);
}

import { lstatSync, mkdirSync, rmdirSync, unlinkSync } from 'node:fs';
import { mkdir, symlink } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { AttemptRef } from '../../../shared/src/messages.js';
import type { Processes } from '../process/types.js';
import { entriesOf, isOlderThan, removeTree } from './clean-up.js';

/** For a checkout with work that never reached the hub, so that a person can still rescue the work. */
export const KEEP_DAYS = 7;
const KEEP_MS = KEEP_DAYS * 86_400_000;
const PRIVATE = { recursive: true, mode: 0o700 };

const attemptsIn = (dataDir: string): string => join(dataDir, 'attempts');
export const keptIn = (dataDir: string): string => join(dataDir, 'checkouts');

/** The one folder of an attempt: its checkout, and beside that Muster's own files. It is made on first use. */
export class AttemptFolder {
  readonly root: string;
  private readonly files = new Set<string>();
  private isMade = false;

  constructor(
    private readonly dataDir: string,
    private readonly name: string,
  ) {
    this.root = join(attemptsIn(dataDir), name);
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

  /** In place of `remove`: lists the checkout among those that are kept. */
  async keep(): Promise<void> {
    // The link's own age says when the folder goes, so one that is there already stays.
    await mkdir(keptIn(this.dataDir), PRIVATE)
      .then(() => symlink(join('..', 'attempts', this.name, this.name), join(keptIn(this.dataDir), this.name)))
      .catch(() => {});
  }

  get isKept(): boolean {
    return lstatSync(join(keptIn(this.dataDir), this.name), { throwIfNoEntry: false }) !== undefined;
  }

  /** Resolves to the error, if something stays until the sidecar's next start. */
  remove(processes: Processes): Promise<Error | undefined> | undefined {
    if (!this.isMade) return undefined;
    try {
      // Most attempts leave one small file, and this costs a fraction of a walk through the tree.
      for (const file of this.files) if (lstatSync(file, { throwIfNoEntry: false })) unlinkSync(file);
      rmdirSync(this.root);
      return undefined;
    } catch {
      // It takes a third of Node's processor time, and does not keep other attempts from Node's few threads.
      const removing = processes.start({ command: ['/bin/rm', '-rf', '--', this.root], cwd: '/', env: {} });
      return removing.ended.then(() => removeTree(this.root));
    }
  }
}

/** What an earlier run of the sidecar left. */
export async function leftFolders(dataDir: string): Promise<AttemptFolder[]> {
  await mkdir(attemptsIn(dataDir), PRIVATE);
  await mkdir(keptIn(dataDir), PRIVATE);
  return (await entriesOf(attemptsIn(dataDir))).map((path) => new AttemptFolder(dataDir, basename(path)));
}

export async function removeOldCheckouts(dataDir: string, now: number): Promise<void> {
  for (const kept of await entriesOf(keptIn(dataDir))) {
    if (!(await isOlderThan(kept, now - KEEP_MS))) continue;
    await removeTree(join(attemptsIn(dataDir), basename(kept)));
    await removeTree(kept);
  }
}

import { lstatSync, mkdirSync, unlinkSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { AttemptRef } from '../../../shared/src/messages.js';

const attemptsFolder = (dataDir: string): string => join(dataDir, 'attempts');

/** Removes what an earlier run of the sidecar left. */
export async function resetAttemptFiles(dataDir: string): Promise<void> {
  await rm(attemptsFolder(dataDir), { recursive: true, force: true }).catch(() => {});
  mkdirSync(attemptsFolder(dataDir), { recursive: true, mode: 0o700 });
}

/** Paths for one attempt, outside its working folder. They share one parent, so a plain task makes no folder. */
export class AttemptFiles {
  private readonly prefix: string;
  private readonly files = new Set<string>();
  private readonly folders = new Set<string>();

  constructor(dataDir: string, { task_id, generation }: AttemptRef) {
    this.prefix = join(attemptsFolder(dataDir), `${task_id}.${generation}.`);
  }

  /** The path of a file, which is not created. */
  path(name: string): string {
    this.files.add(this.prefix + name);
    return this.prefix + name;
  }

  /** The path of a folder, which is created. */
  folder(name: string): string {
    this.folders.add(this.prefix + name);
    mkdirSync(this.prefix + name, { recursive: true });
    return this.prefix + name;
  }

  /** What cannot be removed now goes at the sidecar's next start. */
  async remove(): Promise<void> {
    for (const file of this.files) {
      try {
        // Most result files are never written, and a look costs less than an exception.
        if (lstatSync(file, { throwIfNoEntry: false })) unlinkSync(file);
      } catch {
        this.folders.add(file);
      }
    }
    for (const folder of this.folders) await rm(folder, { recursive: true, force: true }).catch(() => {});
  }
}

import { accessSync, constants, statSync } from 'node:fs';
import { join } from 'node:path';
import { type FolderLock, lockFolder, tryLockFolder } from '../../shared/src/node/folder-lock.js';
import { messageOf } from '../../shared/src/problem.js';
import { rememberName } from './settings/identity.js';
import type { SidecarSettings } from './settings/load.js';

/** An attempt fails if it cannot write in one of these. */
const NEEDED = ['.', 'attempts', 'processes', 'mirrors'];

/** One that is missing is made when it is needed. */
function requireWritable(path: string): void {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats && !stats.isDirectory()) throw new Error(`${path} is not a folder`);
  if (stats) accessSync(path, constants.W_OK | constants.X_OK);
}

/** The sidecar's claim on its `data_dir`. If the folder is removed while it runs, it is made and claimed again. */
export class DataFolder {
  private reclaiming?: Promise<void>;
  private obstacle?: string;

  private constructor(
    readonly settings: SidecarSettings,
    private lock: FolderLock,
  ) {
    rememberName(settings);
  }

  /** `settings` of the result name the folder that was claimed, and the name that goes with it. */
  static async claim(settings: SidecarSettings): Promise<DataFolder> {
    for (const former of settings.unnamed?.formerly ?? []) {
      const lock = await tryLockFolder(former.data_dir);
      if (lock) return new DataFolder({ ...settings, ...former }, lock);
    }
    const own = { ...settings, ...settings.unnamed?.afresh };
    return new DataFolder(own, await lockFolder(own.data_dir, 'sidecar'));
  }

  /** Throws while the folder cannot be written or is not this sidecar's, and sets about getting it back. */
  requireUsable(): void {
    for (const name of NEEDED) requireWritable(join(this.settings.data_dir, name));
    if (this.lock.isHeld()) return;
    this.reclaiming ??= this.reclaim().finally(() => {
      this.reclaiming = undefined;
    });
    throw new Error(this.obstacle ?? 'the data folder has been removed');
  }

  async release(): Promise<void> {
    await this.reclaiming;
    await this.lock.release();
  }

  private async reclaim(): Promise<void> {
    try {
      this.lock = await lockFolder(this.settings.data_dir, 'sidecar');
      this.obstacle = undefined;
      rememberName(this.settings);
    } catch (error) {
      this.obstacle = messageOf(error);
    }
  }
}

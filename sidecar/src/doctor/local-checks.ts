import { accessSync, constants, existsSync, statfsSync } from 'node:fs';
import { dirname } from 'node:path';
import { formatBytes } from '../../../shared/src/limits.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { ProbeResult } from '../runners/runner.js';
import type { SidecarSettings } from '../settings/load.js';

const LEAST_FREE_BYTES = 100 * 1024 * 1024;

export function checkSettings({ name, slots, runners }: SidecarSettings): ProbeResult {
  if (runners.length === 0) {
    return { ok: false, message: 'there is no runner', fix: 'Set "wake_command", "runners" or "allow_commands".' };
  }
  return { ok: true, message: `${name} offers ${runners.map((each) => each.name).join(', ')}; slots: ${slots}` };
}

export function checkDataFolder(folder: string): ProbeResult {
  let existing = folder;
  while (!existsSync(existing)) existing = dirname(existing);
  try {
    accessSync(`${existing}/`, constants.W_OK | constants.X_OK);
    const { bavail, bsize } = statfsSync(existing);
    if (bavail * bsize >= LEAST_FREE_BYTES) return { ok: true, message: `${folder} can be written` };
    const message = `${folder} has only ${formatBytes(bavail * bsize)} free`;
    return { ok: false, message, fix: 'Make room on that disk, or set "data_dir".' };
  } catch (error) {
    return { ok: false, message: messageOf(error), fix: 'Set "data_dir" to a folder that this user can write.' };
  }
}

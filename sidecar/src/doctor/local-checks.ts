import { accessSync, constants, existsSync, statfsSync } from 'node:fs';
import { dirname } from 'node:path';
import { formatBytes } from '../../../shared/src/limits.js';
import { messageOf } from '../../../shared/src/problem.js';
import { PRESETS } from '../runners/presets/preset-runner.js';
import type { ProbeResult } from '../runners/runner.js';
import { noneFoundText } from '../settings/find-runners.js';
import type { SidecarSettings } from '../settings/load.js';
import type { Finding } from './finding.js';

const LEAST_FREE_BYTES = 100 * 1024 * 1024;

export function checkSettings({ name, slots, runners }: SidecarSettings): ProbeResult {
  if (runners.length === 0) {
    return {
      ok: false,
      message: 'there is no runner',
      fix: 'Set "wake_command", "runners" or "allow_commands", or install an agent CLI and set "find_runners".',
    };
  }
  return { ok: true, message: `${name} offers ${runners.map((each) => each.name).join(', ')}; slots: ${slots}` };
}

/** To find none is no fault of a sidecar that has other runners. */
export function checkFoundClis({ foundClis, runners }: SidecarSettings): Finding[] {
  if (!foundClis) return [];
  const name = 'find_runners';
  if (foundClis.length > 0) return [{ name, ok: true, message: `on the PATH: ${foundClis.join(', ')}` }];
  const ways = Object.values(PRESETS).map(({ install }) => install);
  return [{ name, ok: runners.length > 0, message: noneFoundText(), fix: `Install one: ${ways.join('; or ')}` }];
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

import { accessSync, constants, existsSync, mkdtempSync, rmSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { systemClock } from '../../shared/src/clock.js';
import { formatBytes } from '../../shared/src/limits.js';
import { createLogger } from '../../shared/src/node/logger.js';
import { messageOf } from '../../shared/src/problem.js';
import type { Finding } from './doctor/finding.js';
import { checkHubs } from './doctor/hub-checks.js';
import { checkRunner, checkService } from './doctor/runner-checks.js';
import { Credentials } from './link/credentials.js';
import { Secrets } from './output/secrets.js';
import { Supervisor } from './process/supervisor.js';
import type { ProbeResult } from './runners/runner.js';
import type { SidecarSettings } from './settings.js';

const LEAST_FREE_BYTES = 100 * 1024 * 1024;

function checkSettings({ name, slots, runners }: SidecarSettings): ProbeResult {
  if (runners.length === 0) {
    return { ok: false, message: 'there is no runner', fix: 'Set "wake_command", "runners" or "allow_commands".' };
  }
  return { ok: true, message: `${name} offers ${runners.map((each) => each.name).join(', ')}; slots: ${slots}` };
}

function checkDataFolder(folder: string): ProbeResult {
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

/** A token that cannot be read is a finding of the hub checks. */
function tokenOf({ token, token_file }: SidecarSettings): string | undefined {
  try {
    return new Credentials({ token, token_file }).token();
  } catch {
    return undefined;
  }
}

/** Checks what a sidecar with these settings would need. It takes no task, and disturbs no sidecar that is running. */
export async function diagnose(settings: SidecarSettings, { models }: { models: boolean }): Promise<Finding[]> {
  const scratch = mkdtempSync(join(tmpdir(), 'muster-doctor-'));
  const processes = new Supervisor(scratch, settings.kill_grace, createLogger('doctor', 'silent', false));
  const secrets = new Secrets([process.env, ...settings.runners.map(({ env }) => env)]);
  const token = tokenOf(settings);
  if (token !== undefined) secrets.addToken(token);
  const host = { processes, secrets, clock: systemClock, startFolder: process.cwd() };
  try {
    const findings = await Promise.all([
      checkHubs(settings),
      ...settings.runners.map((runner) => checkRunner(runner, token, host, models)),
      ...settings.services.map((service) => checkService(service, host)),
    ]);
    return [
      { name: 'settings', ...checkSettings(settings) },
      { name: 'data folder', ...checkDataFolder(settings.data_dir) },
      ...findings.flat(),
    ];
  } finally {
    await processes.close();
    rmSync(scratch, { recursive: true, force: true });
  }
}

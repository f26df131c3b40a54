import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { describe } from 'vitest';
import { MUSTER } from './cli.js';
import type { DaemonOptions } from './daemon.js';
import { cleanEnv, type Environment } from './environment.js';
import { tempDir } from './folders.js';
import { onPath, reportMissing } from './tools.js';

const ROOT = resolve(import.meta.dirname, '../..');
const NOBODY = '65534';
const IS_ROOT = process.getuid?.() === 0;

function hasSandbox() {
  if (process.platform !== 'linux') return false;
  const starts = spawnSync('bwrap', ['--unshare-all', '--ro-bind', '/', '/', 'true']).status === 0;
  if (starts && onPath('socat')) return true;
  reportMissing('bubblewrap does not start, or socat is missing; on Debian: apt-get install bubblewrap socat');
  return false;
}

export const describeSandbox = (title: string, body: () => void) => describe.skipIf(!hasSandbox())(title, body);

export interface SidecarUser {
  isRoot: boolean;
  /** Makes folders the user's own. */
  own(...paths: string[]): void;
  /** For `startSidecar`. `fill` puts files into its home. */
  options(env?: Environment, fill?: (home: string) => void): DaemonOptions;
}

function asUser(isOther: boolean): SidecarUser {
  const own = (...paths: string[]) => {
    if (isOther) execFileSync('chown', ['-hR', `${NOBODY}:${NOBODY}`, ...paths]);
  };
  const options = (extra?: Environment, fill?: (home: string) => void): DaemonOptions => {
    const env = cleanEnv(extra);
    fill?.(env.HOME);
    own(env.HOME);
    if (!isOther) return { env };
    // The build may be in a folder that only root can enter.
    const place = tempDir();
    chmodSync(place, 0o755);
    const become = `mount --bind "$0" ${place} && exec setpriv --reuid ${NOBODY} --regid ${NOBODY} --clear-groups "$@"`;
    const [node, main] = MUSTER;
    return {
      env,
      wrapper: ['unshare', '--mount', 'sh', '-c', become, ROOT],
      muster: [node, join(place, relative(ROOT, main))],
    };
  };
  return { isRoot: IS_ROOT && !isOther, own, options };
}

/** Runs `body` for an ordinary user, and for root too if the tests run as root. */
export function describeSandboxUsers(title: string, body: (user: SidecarUser) => void) {
  describeSandbox(`${title}, as an ordinary user`, () => body(asUser(IS_ROOT)));
  if (IS_ROOT) describeSandbox(`${title}, as root`, () => body(asUser(false)));
}

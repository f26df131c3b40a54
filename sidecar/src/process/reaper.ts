import { type ChildProcess, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { fileURLToPath } from 'node:url';
import type { Member } from './census.js';

const MAIN = fileURLToPath(new URL('./reaper-main.js', import.meta.url));
const SCRIPT =
  'while read -r kind ids; do case $kind in L) leaders=$ids;; *) seen=$ids;; esac; done; exec "$@" $leaders $seen';
const MAX_REMEMBERED = 4_096;

/**
 * Cleans up after a sidecar that is killed. Until then it is a shell, in a session of its own, that reads a pipe from
 * the sidecar; the kernel closes that pipe however the sidecar ends.
 */
export class Reaper {
  private shell?: ChildProcess;
  private lastLines = { L: '', M: '' };

  constructor(
    private readonly markPrefix: string,
    private readonly graceMs: number,
  ) {}

  ensureRunning(): void {
    if (this.shell) return;
    const command = [process.execPath, MAIN, this.markPrefix, String(this.graceMs)];
    const shell = spawn('/bin/sh', ['-c', SCRIPT, 'muster-reaper', ...command], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
      cwd: '/',
      env: {},
    });
    const forget = (): void => {
      if (this.shell === shell) this.shell = undefined;
    };
    shell.on('error', forget).on('exit', forget).unref();
    (shell.stdin as Socket | undefined)?.on('error', forget).unref();
    this.shell = shell;
    this.lastLines = { L: '', M: '' };
  }

  /** Passes on the processes that we started ourselves. Each leads a session, by which its tree is found with no mark. */
  tellLeaders(pids: Iterable<number>): void {
    this.tell('L', [...pids].slice(0, MAX_REMEMBERED));
  }

  /** Passes on who the members are, for those that have shed their mark and left their session. */
  tellMembers(members: readonly Member[]): void {
    this.tell(
      'M',
      members.slice(0, MAX_REMEMBERED).map(({ pid, started }) => `${pid}:${started}`),
    );
  }

  dismiss(): void {
    this.shell?.kill('SIGKILL');
    this.shell = undefined;
  }

  private tell(kind: 'L' | 'M', ids: readonly (string | number)[]): void {
    this.ensureRunning();
    const line = `${kind} ${ids.join(' ')}\n`;
    if (line === this.lastLines[kind] || this.shell?.stdin?.writableNeedDrain) return;
    this.lastLines[kind] = line;
    this.shell?.stdin?.write(line);
  }
}

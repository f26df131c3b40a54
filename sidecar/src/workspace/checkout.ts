import { existsSync } from 'node:fs';
import { appendFile, readFile, rm, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Clock, sleep } from '../../../shared/src/clock.js';
import { MUSTER_IDENTITY, withoutLogin } from '../../../shared/src/repository.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { gitIn, type Workspace } from './checkout-state.js';
import type { Git, GitAccess } from './git.js';
import { isDamage, type Mirror } from './mirror.js';

/** A file's time may lag the clock by a tick. */
const NEXT_SECOND_MS = 1_020;
const SETTINGS_PLACES = ['HOME', 'XDG_CONFIG_HOME', 'GIT_CONFIG_GLOBAL', 'GIT_CONFIG_SYSTEM'];

const settingsFileOf = (folder: string): string => join(folder, '.git', 'config');
/** As a value in git's settings. */
const quoted = (text: string): string => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;

/** The hub checks this too, but a sidecar does not rest on that. */
export function refuseOptions(workspace: Workspace): void {
  for (const field of ['repo', 'ref'] as const) {
    if (workspace[field]?.startsWith('-')) {
      throw new AttemptFailure('invalid_task', `"workspace.${field}" must not begin with "-".`);
    }
  }
}

/** An attempt's clone, while it is being made ready. */
export class Clone {
  /** It leaves LFS pointers as they are. Their content comes last, in one go. */
  readonly git: Git;

  constructor(
    private readonly access: GitAccess,
    private readonly clock: Clock,
    readonly folder: string,
    private readonly repo: string,
  ) {
    this.git = gitIn(access, folder).with({ GIT_LFS_SKIP_SMUDGE: '1' });
  }

  async makeFrom(mirror: Mirror): Promise<void> {
    await mirror.cloneTo(this.folder);
    // Only git has written this file so far, and the last address in it is the mirror's.
    const file = settingsFileOf(this.folder);
    const lines = (await readFile(file, 'utf8')).split('\n');
    const at = lines.findLastIndex((line) => line.startsWith('\turl = '));
    await writeFile(file, lines.with(at, `\turl = ${quoted(withoutLogin(this.repo))}`).join('\n'));
  }

  /** With no `branch`, HEAD is detached. */
  async switchTo(commit: string, branch?: string): Promise<void> {
    const where = branch === undefined ? ['--detach'] : ['-B', branch];
    const switched = await this.git.try('checkout', '--quiet', '--force', ...where, commit, '--');
    // Git may exit with 0 although it could not read a file.
    if (switched.code !== 0 || (/^error:/m.test(switched.stderr) && isDamage(switched.stderr))) {
      throw this.git.failure('git checkout failed', switched);
    }
    if (!(await this.git.succeeds('diff-files', '--quiet', '--ignore-submodules'))) await this.hideFalseChanges();
  }

  /**
   * A file that was committed against its attributes, such as with CRLF under `text`, looks changed whenever git reads
   * it. Git reads it only while the index is no newer than the file, to the second.
   */
  private async hideFalseChanges(): Promise<void> {
    const index = join(this.folder, '.git', 'index');
    await rm(index);
    await this.git.run('read-tree', '-u', '--reset', 'HEAD');
    await sleep(this.clock, NEXT_SECOND_MS - (this.clock.now() % 1_000), this.access.signal);
    const now = new Date(this.clock.now());
    await utimes(index, now, now);
  }
}

/**
 * Gives the checkout Muster's name and address where the agent would have none, and takes them back once it has.
 * `agentEnv` says where the agent's git finds its settings.
 */
export async function lendIdentity(access: GitAccess, folder: string, agentEnv: Record<string, string>): Promise<void> {
  const git = gitIn(access, folder);
  const hasSubmodules = existsSync(join(folder, '.git', 'modules'));
  const places = Object.entries(agentEnv).filter(([name]) => SETTINGS_PLACES.includes(name));
  const { stdout } = await git.with(Object.fromEntries(places)).try('config', '--get-regexp', '^user\\.(name|email)$');
  const settings = stdout.toString().split('\n');
  const file = settingsFileOf(folder);
  if (stdout.length === 0 && !hasSubmodules && existsSync(file)) {
    // The usual case on a server, which needs no more processes.
    const section = `\n[user]\n\tname = ${MUSTER_IDENTITY.name}\n\temail = ${MUSTER_IDENTITY.email}\n`;
    // As below, a checkout whose settings cannot be written goes without.
    return appendFile(file, section).catch(() => {});
  }
  for (const [field, own] of Object.entries(MUSTER_IDENTITY)) {
    const key = `user.${field}`;
    const values = settings.filter((line) => line.startsWith(`${key} `));
    const isLent = values.at(-1) === `${key} ${own}`;
    if (values.length > 0 && !isLent) continue;
    const change = values.length > 1 ? ['config', '--unset', key] : ['config', key, own];
    await git.try(...change);
    if (hasSubmodules) await git.try('submodule', 'foreach', '--quiet', '--recursive', 'git', ...change);
  }
}

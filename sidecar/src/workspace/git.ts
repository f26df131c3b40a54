import { formatBytes } from '../../../shared/src/limits.js';
import { AS_MUSTER, withoutLogin } from '../../../shared/src/repository.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { cleanEnvironment } from '../execution/environment.js';
import type { Masker } from '../output/masker.js';
import { lastBytes } from '../output/text-tail.js';
import { type Captured, captureStream } from '../process/capture.js';
import type { Processes } from '../process/types.js';
import type { AttemptSandbox } from '../sandbox/attempt-sandbox.js';
import type { RunnerSettings } from '../settings/runner-settings.js';
import type { RepositoryGate } from './repository-gate.js';

/** Git and ssh have no terminal here, and these close their other ways to ask. */
export const UNATTENDED = {
  GIT_TERMINAL_PROMPT: '0',
  GIT_ASKPASS: '',
  SSH_ASKPASS_REQUIRE: 'never',
  GCM_INTERACTIVE: 'never',
  LC_ALL: 'C',
};
const STALL_LIMIT = { GIT_HTTP_LOW_SPEED_LIMIT: '1', GIT_HTTP_LOW_SPEED_TIME: '300' };

/** No hook runs, and nothing goes to the background, where it would be killed halfway when git exits. */
const SETTINGS = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'core.splitIndex=false',
  'core.safecrlf=false',
  'core.untrackedCache=false',
  'core.ignoreStat=false',
  'i18n.logOutputEncoding=UTF-8',
  'i18n.commitEncoding=UTF-8',
  'submodule.recurse=false',
  'rerere.enabled=false',
  'gc.autoDetach=false',
  'maintenance.autoDetach=false',
].flatMap((setting) => ['-c', setting]);

const QUOTED_BYTES = 1_000;
/** Enough for a list of a million files. Output that is longer is an error, and is never read in part. */
const OUTPUT_BYTES = 256 * 1024 * 1024;
const LOGIN_REFUSED = /could not read (?:Username|Password)|Authentication failed|Permission denied \(|Host key/;
export const NO_SUCH_REF = /couldn't find remote ref|not our ref|unadvertised object|invalid refspec/;

/** A path as git stores it, with one character for each byte, since a file's name need not be UTF-8. */
export type GitPath = string;

export const shown = (path: GitPath): string => Buffer.from(path, 'latin1').toString();
export const asGitPath = (path: string): GitPath => Buffer.from(path).toString('latin1');
export const onDisk = (folder: string, path: GitPath): Buffer => Buffer.from(`${asGitPath(folder)}/${path}`, 'latin1');
export const nulEnded = (records: readonly GitPath[]): Buffer =>
  Buffer.from(records.map((record) => `${record}\0`).join(''), 'latin1');
export const lineEnded = (lines: readonly string[]): string => lines.map((line) => `${line}\n`).join('');
export const linesIn = (output: Buffer): string[] => output.toString().split('\n').slice(0, -1);
/** For a command that was given `-z`. */
export const recordsIn = (output: Buffer): GitPath[] => output.toString('latin1').split('\0').slice(0, -1);
/** Of a record of `ls-files` or `ls-tree`. */
export const pathOf = (record: GitPath): GitPath => record.slice(record.indexOf('\t') + 1);

export type Exit = Pick<Captured, 'code' | 'stderr'>;

/** What git needs of its attempt. */
export interface GitAccess {
  processes: Processes;
  /** From `gitEnvironment`. */
  env: Record<string, string>;
  masker: Masker;
  /** The sidecar's name, for messages. */
  sidecar: string;
  signal: AbortSignal;
  /** For a sandboxed task. It throws where the sandbox cannot be had. */
  sandbox?(): AttemptSandbox;
  /** Absent if any address may be fetched. */
  gate?: RepositoryGate;
}

/** The task's own `env` is left out: it could set git's options. */
export function gitEnvironment({ pass_env, env }: Pick<RunnerSettings, 'pass_env' | 'env'>): Record<string, string> {
  return { ...STALL_LIMIT, ...cleanEnvironment([...pass_env, 'GIT_SSH_COMMAND']), ...env, ...UNATTENDED };
}

/** Runs git for one attempt. */
export class Git {
  constructor(
    private readonly access: GitAccess,
    private readonly cwd: string,
    private readonly env: Record<string, string> = {},
    private readonly input?: string | Uint8Array,
  ) {}

  /** Names the repository outright, so that git never settles for one in a folder above. */
  at(gitDir: string, workTree?: string): Git {
    return new Git(this.access, workTree ?? gitDir, { GIT_DIR: gitDir, ...(workTree && { GIT_WORK_TREE: workTree }) });
  }

  with(env: Record<string, string>): Git {
    return new Git(this.access, this.cwd, { ...this.env, ...env });
  }

  fed(input: string | Uint8Array): Git {
    return new Git(this.access, this.cwd, this.env, input);
  }

  /** Hands over standard output as it comes. If `take` throws, git is stopped and this throws too. */
  async stream(take: (chunk: Buffer) => void, ...args: string[]): Promise<Exit> {
    const { processes, signal, sidecar } = this.access;
    const command = ['git', ...SETTINGS, ...args];
    const env = { ...this.access.env, ...AS_MUSTER, ...this.env };
    const ran = await captureStream(processes, { command, cwd: this.cwd, env, input: this.input, signal }, take);
    if (ran.limit) throw new AttemptFailure('setup_failed', `Git was killed: it ${ran.limit} on ${sidecar}.`);
    if (!ran.startError) return ran;
    const cause = `Git cannot start on ${sidecar}: ${ran.startError.message}.`;
    const advice = ran.startError.code ? " A workspace needs git on the sidecar's PATH." : '';
    throw new AttemptFailure('setup_failed', cause + advice);
  }

  async try(...args: string[]): Promise<Exit & { stdout: Buffer }> {
    const chunks: Buffer[] = [];
    let size = 0;
    const keep = (chunk: Buffer): void => {
      size += chunk.length;
      if (size > OUTPUT_BYTES) throw new Error(`git ${args[0]} printed more than ${formatBytes(OUTPUT_BYTES)}`);
      chunks.push(Buffer.from(chunk));
    };
    const { code, stderr } = await this.stream(keep, ...args);
    return { code, stderr, stdout: Buffer.concat(chunks) };
  }

  /** Returns what it printed, or throws `setup_failed`. So do the next three. */
  async bytes(...args: string[]): Promise<Buffer> {
    const ran = await this.try(...args);
    const name = args.find((arg, index) => arg !== '-c' && args[index - 1] !== '-c');
    if (ran.code !== 0) throw this.failure(`git ${name} failed`, ran);
    return ran.stdout;
  }

  async run(...args: string[]): Promise<string> {
    return (await this.bytes(...args)).toString().trim();
  }

  async lines(...args: string[]): Promise<string[]> {
    return linesIn(await this.bytes(...args));
  }

  /** For a command that was given `-z`. */
  async records(...args: string[]): Promise<GitPath[]> {
    return recordsIn(await this.bytes(...args));
  }

  async succeeds(...args: string[]): Promise<boolean> {
    return (await this.try(...args)).code === 0;
  }

  /** The commit that `name` stands for, if any. */
  async commitOf(name: string): Promise<string | undefined> {
    const { code, stdout } = await this.try('rev-parse', '--verify', '--quiet', '--end-of-options', `${name}^{commit}`);
    return code === 0 ? stdout.toString().trim() : undefined;
  }

  treeOf(commit: string): Promise<string> {
    return this.run('rev-parse', `${commit}^{tree}`);
  }

  async isAncestor(older: string, newer: string): Promise<boolean> {
    return older === newer || this.succeeds('merge-base', '--is-ancestor', older, newer);
  }

  /** Those that no other one holds in its history, in the order given. */
  async independent(commits: readonly string[]): Promise<string[]> {
    const distinct = [...new Set(commits)];
    if (distinct.length < 2) return distinct;
    const kept = await this.lines('merge-base', '--independent', ...distinct);
    return distinct.filter((commit) => kept.includes(commit));
  }

  /** When the newest of `commits` was made, in milliseconds. */
  async newestTime(commits: readonly string[]): Promise<number> {
    const [, seconds] = await this.lines('rev-list', '--max-count=1', '--format=%ct', ...commits);
    return Number(seconds) * 1_000;
  }

  /** The same arguments give the same commit. `time` is in milliseconds. */
  commit(tree: string, parents: readonly string[], message: string, time: number): Promise<string> {
    const date = `@${Math.floor(time / 1_000)} +0000`;
    const dated = this.with({ GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date }).fed(`${message}\n`);
    return dated.run('commit-tree', '--no-gpg-sign', ...parents.flatMap((parent) => ['-p', parent]), tree);
  }

  failure(what: string, { stderr }: Exit): AttemptFailure {
    const said = lastBytes(this.access.masker.mask(stderr), QUOTED_BYTES).trim();
    const next = LOGIN_REFUSED.test(said)
      ? `\nThe repository asks for credentials, and git never prompts here. Give the sidecar's user on ${this.access.sidecar} an SSH key or a git credential helper.`
      : '';
    return new AttemptFailure('setup_failed', withoutLogin(`${what}: ${said}${next}`));
  }
}

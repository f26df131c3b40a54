import { AttemptFailure } from '../attempt/attempt-failure.js';
import { cleanEnvironment } from '../execution/environment.js';
import type { Masker } from '../output/masker.js';
import { lastBytes } from '../output/text-tail.js';
import { type Captured, capture } from '../process/capture.js';
import type { Processes } from '../process/types.js';
import type { RunnerSettings } from '../settings/runner-settings.js';

/** Git and ssh have no terminal here, and these close their other ways to ask. */
const UNATTENDED = {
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
  'gc.autoDetach=false',
  'maintenance.autoDetach=false',
].flatMap((setting) => ['-c', setting]);

const QUOTED_BYTES = 1_000;
const URL_LOGIN = /(https?:\/\/)[^\s/]*@/gi;
const LOGIN_REFUSED = /could not read (?:Username|Password)|Authentication failed|Permission denied \(|Host key/;
export const NO_SUCH_REF = /couldn't find remote ref|not our ref|unadvertised object|invalid refspec/;

export function withoutLogin(text: string): string {
  return text.replace(URL_LOGIN, '$1');
}

/** What git needs of its attempt. */
export interface GitAccess {
  processes: Processes;
  /** From `gitEnvironment`. */
  env: Record<string, string>;
  masker: Masker;
  /** The sidecar's name, for messages. */
  sidecar: string;
  signal: AbortSignal;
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
  ) {}

  /** Names the repository outright, so that git never settles for one in a folder above. */
  at(gitDir: string, workTree?: string, env?: Record<string, string>): Git {
    const place = { GIT_DIR: gitDir, ...(workTree && { GIT_WORK_TREE: workTree }) };
    return new Git(this.access, workTree ?? this.cwd, { ...place, ...env });
  }

  async try(...args: string[]): Promise<Captured> {
    const { processes, signal, sidecar } = this.access;
    const env = { ...this.access.env, ...this.env };
    const command = ['git', ...SETTINGS, ...args];
    const ran = await capture(processes, { command, cwd: this.cwd, env, signal });
    signal.throwIfAborted();
    if (!ran.startError) return ran;
    const cause = `Git cannot start on ${sidecar}: ${ran.startError.message}.`;
    throw new AttemptFailure('setup_failed', `${cause} A workspace needs git on the sidecar's PATH.`);
  }

  /** Returns what it printed, or throws `setup_failed`. */
  async run(...args: string[]): Promise<string> {
    const ran = await this.try(...args);
    if (ran.code !== 0) throw this.failure(`git ${args[0]} failed`, ran);
    return ran.stdout.trim();
  }

  /** The commit that `name` stands for, if any. */
  async commitOf(name: string): Promise<string | undefined> {
    const { code, stdout } = await this.try('rev-parse', '--verify', '--quiet', '--end-of-options', `${name}^{commit}`);
    return code === 0 ? stdout.trim() : undefined;
  }

  failure(what: string, { stderr }: Captured): AttemptFailure {
    const said = lastBytes(this.access.masker.mask(stderr), QUOTED_BYTES).trim();
    const next = LOGIN_REFUSED.test(said)
      ? `\nThe repository asks for credentials, and git never prompts here. Give the sidecar's user on ${this.access.sidecar} an SSH key or a git credential helper.`
      : '';
    return new AttemptFailure('setup_failed', withoutLogin(`${what}: ${said}${next}`));
  }
}

import { spawn } from 'node:child_process';
import { delimiter, dirname, join } from 'node:path';
import { expect } from 'vitest';
import { driveTerminal } from '../e2e/fixtures/terminal.js';
import type { Environment } from '../support/environment.js';
import { runProcess, startProcess, tempFile, until } from '../support/index.js';
import { agentEnvironment } from './real-fleet.js';

/** A limit for each wait, which only a fault should reach. */
const PATIENCE_MS = 300_000;

export const eventually = <T>(condition: () => T | Promise<T>) => until(condition, PATIENCE_MS);

/** The tests are root in a namespace that has one user id, so another user takes another namespace. */
const AS_ORDINARY_USER = ['unshare', '--map-user=1234', '--map-group=1234'];

export interface Surroundings {
  modelUrl: string;
  registryUrl: string;
  /** Where `npm install -g` puts things. All accounts share it, so that Muster is installed once. */
  npmPrefix: string;
}

/** An ordinary user's shell on one machine, with a home of its own, and the agent CLIs signed in to the stand-in. */
export class Account {
  readonly home: string;
  private readonly env: Environment;

  constructor({ modelUrl, registryUrl, npmPrefix }: Surroundings) {
    const env = agentEnvironment(modelUrl);
    this.home = env.HOME;
    this.env = {
      ...env,
      TERM: 'xterm',
      PATH: [join(npmPrefix, 'bin'), env.PATH, dirname(process.execPath)].join(delimiter),
    };
    this.write('.npmrc', `registry=${registryUrl}\nprefix=${npmPrefix}\naudit=false\nupdate-notifier=false\n`);
    this.write('.gitconfig', '[user]\nname = Newcomer\nemail = newcomer@example.com\n');
  }

  write(name: string, content: string) {
    tempFile(name, content, this.home);
  }

  /** Runs a command line in the home folder. It must succeed. Returns its standard output. */
  async run(line: string) {
    const limited = ['timeout', `${PATIENCE_MS / 1_000}s`, ...this.argv(line)];
    const { code, stdout, stderr } = await runProcess(limited, { env: this.env });
    expect(code, `${line}\n${stdout.slice(-3_000)}${stderr.slice(-3_000)}`).toBe(0);
    return stdout.trimEnd();
  }

  async json(line: string) {
    return JSON.parse(await this.run(`${line} --json`));
  }

  /** Starts a command that stays, and waits until it has printed `ready`. */
  async start(command: string, ready: string) {
    const started = startProcess(this.argv(`exec ${command}`), { env: this.env });
    await eventually(() => started.stdout.includes(ready) || !started.running);
    expect(started.running, `${command}\n${started.stdout}${started.stderr}`).toBe(true);
    return started;
  }

  /** Starts a command on a real pseudo-terminal. */
  onTerminal(command: string) {
    const [program, ...args] = this.argv(`exec script -qec 'stty cols 100 rows 60; exec ${command}' /dev/null`);
    return driveTerminal(spawn(program, args, { env: this.env, cwd: this.home }), eventually);
  }

  private argv(line: string) {
    return [...AS_ORDINARY_USER, 'sh', '-ec', line];
  }
}

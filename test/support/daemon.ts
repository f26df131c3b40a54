import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFailed, TestRunner } from 'vitest';
import { onCleanup } from './cleanup.js';
import { MUSTER } from './cli.js';
import { cleanEnv, type Environment } from './environment.js';
import { TestProcess } from './processes.js';
import { until } from './until.js';

export type Settings = Record<string, unknown>;
export type LogLine = { msg: string; level: number } & Record<string, unknown>;

export interface DaemonOptions {
  /** Added to a clean environment. */
  env?: Environment;
  /** Its HOME by default. */
  cwd?: string;
  /** Goes before the command, as in `['prlimit', '--fsize=1000']`. It must `exec` the rest. */
  wrapper?: string[];
  /** The argv of another build's `muster`. */
  muster?: string[];
}

const LOG_TAIL = 4_000;

/** A hub or a sidecar as a real process, which can be started again with the same folders. */
export class Daemon {
  /** Its fresh HOME, which also holds its settings file. */
  readonly home: string;
  readonly env: Environment;
  /** The latest start. */
  process!: TestProcess;

  constructor(
    private readonly kind: 'hub' | 'sidecar',
    public settings: Settings,
    private readonly options: DaemonOptions,
  ) {
    const env = cleanEnv(options.env);
    this.env = env;
    this.home = env.HOME;
    this.settings = { data_dir: join(this.home, 'data'), ...settings };
    onCleanup(() => this.process?.destroy());
    if (TestRunner.getCurrentTest()) onTestFailed(() => console.error(this.describe()));
  }

  get dataDir() {
    return this.settings.data_dir as string;
  }

  get pid() {
    return this.process.pid;
  }

  get exited() {
    return this.process.exited;
  }

  /** The JSON log of the latest start. */
  get logs(): LogLine[] {
    const lines = this.process.stdout.split('\n').slice(0, -1);
    return lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
  }

  /** Waits for the `count`th line whose message holds the text, or that passes the test. */
  async untilLog(match: string | RegExp | ((line: LogLine) => unknown), count = 1, timeoutMs = 30_000) {
    const passes = (line: LogLine) => {
      if (typeof match === 'function') return match(line);
      return typeof match === 'string' ? line.msg?.includes(match) : match.test(line.msg);
    };
    const find = () => this.logs.filter(passes)[count - 1];
    await until(() => find() || !this.process.running, timeoutMs).catch(() => {});
    if (!this.process.running) await this.exited;
    const line = find();
    if (!line) throw new Error(`no log line matched ${match}\n${this.describe()}`);
    return line;
  }

  signal(signal: NodeJS.Signals) {
    this.process.signal(signal);
  }

  /** SIGTERM, and wait for the exit. */
  stop() {
    return this.process.stop();
  }

  /** SIGKILL to this process alone, and wait for the exit. */
  kill() {
    return this.process.stop('SIGKILL');
  }

  /** Starts the process, with `changes` laid over its settings, and does not wait for it to be ready. */
  launch(changes: Settings = {}) {
    if (this.process?.running) throw new Error(`the ${this.kind} is still running`);
    this.settings = { ...this.settings, ...changes };
    const config = join(this.home, `${this.kind}.json`);
    writeFileSync(config, JSON.stringify(this.settings));
    const argv = [...(this.options.wrapper ?? []), ...(this.options.muster ?? MUSTER), this.kind, '--config', config];
    this.process = new TestProcess(argv, this.env, this.options.cwd ?? this.home);
  }

  /** Starts it, and waits until it listens or has connected. */
  async start(changes?: Settings) {
    this.launch(changes);
    await this.untilLog(this.kind === 'hub' ? 'hub listening' : 'connected to the hub');
  }

  /** Kills it if it is running, and starts it again. */
  async restart(changes?: Settings) {
    await this.kill();
    await this.start(changes);
  }

  private describe() {
    const { stdout, stderr } = this.process;
    return `--- the end of the ${this.kind}'s output ---\n${stdout.slice(-LOG_TAIL)}${stderr.slice(-LOG_TAIL)}`;
  }
}

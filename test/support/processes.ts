import { type ChildProcessWithoutNullStreams, execFileSync, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { onCleanup } from './cleanup.js';
import { cleanEnv, type Environment } from './environment.js';
import { until } from './until.js';

export interface ProcessOptions {
  /** Added to a clean environment. */
  env?: Environment;
  /** The fresh HOME by default. */
  cwd?: string;
  /** Standard input, which is then closed. */
  input?: string | Uint8Array;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

const KEPT_OUTPUT = 64 * 1024 * 1024;

/** A real process, with its output collected. Whoever makes one ends it; `startProcess` does so at clean-up. */
export class TestProcess {
  readonly child: ChildProcessWithoutNullStreams;
  /** Resolves once it has exited and its output has been read. */
  readonly exited: Promise<Exit>;
  stdout = '';
  stderr = '';

  constructor(argv: string[], env: Environment, cwd: string, input?: string | Uint8Array) {
    this.child = spawn(argv[0], argv.slice(1), { env, cwd });
    for (const name of ['stdout', 'stderr'] as const) {
      this.child[name].setEncoding('utf8').on('data', (text) => {
        this[name] = this[name].length > KEPT_OUTPUT ? text : this[name] + text;
      });
    }
    this.child.stdin.on('error', () => {}).end(input);
    this.exited = new Promise((resolve, reject) => {
      this.child.on('error', reject).on('close', (code, signal) => resolve({ code, signal }));
      // A descendant that outlives it may hold its pipes open.
      this.child.on('exit', (code, signal) => setTimeout(resolve, 1_000, { code, signal }).unref());
    });
  }

  get pid() {
    return this.child.pid as number;
  }

  get running() {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  signal(signal: NodeJS.Signals) {
    this.child.kill(signal);
  }

  /** Sends a signal and waits for the exit. */
  stop(signal: NodeJS.Signals = 'SIGTERM') {
    this.signal(signal);
    return this.exited;
  }

  /** Kills it together with all of its descendants. */
  async destroy() {
    if (!this.running) return;
    // Frozen, it starts nothing while its tree is being listed.
    this.signal('SIGSTOP');
    for (const pid of descendantsOf(this.pid)) {
      try {
        process.kill(pid, 'SIGKILL');
      } catch {
        // It ended by itself meanwhile.
      }
    }
    await this.stop('SIGKILL');
  }
}

export function descendantsOf(root: number) {
  const table = execFileSync('ps', ['-A', '-o', 'pid=,ppid='], { encoding: 'utf8' });
  const rows = [...table.matchAll(/(\d+) +(\d+)/g)].map((row) => [Number(row[1]), Number(row[2])]);
  const found = [root];
  for (const parent of found) found.push(...rows.filter(([, ppid]) => ppid === parent).map(([pid]) => pid));
  return found.slice(1);
}

export function startProcess(argv: string[], options: ProcessOptions = {}) {
  const env = cleanEnv(options.env);
  const started = new TestProcess(argv, env, options.cwd ?? env.HOME, options.input);
  onCleanup(() => started.destroy());
  return started;
}

/** Runs a program to its end. */
export async function runProcess(argv: string[], options: ProcessOptions = {}) {
  const started = startProcess(argv, options);
  const exit = await started.exited;
  return { ...exit, stdout: started.stdout, stderr: started.stderr };
}

/** A zombie counts as gone: in a container with no init, nobody collects an orphan. */
export function isGone(pid: number) {
  try {
    process.kill(pid, 0);
    return process.platform === 'linux' && /\) Z [^)]*$/.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'EPERM';
  }
}

export async function untilGone(pid: number, timeoutMs = 10_000) {
  await until(() => isGone(pid), timeoutMs);
}

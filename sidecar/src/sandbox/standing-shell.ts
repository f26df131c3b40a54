// A snapshot takes some twenty short git commands, and a new sandbox costs several times as much as one of them. So a
// shell stands in one sandbox while they follow each other, and starts them in turn.
import { randomBytes } from 'node:crypto';
import { argvOf, shellQuote } from '../../../shared/src/shell.js';
import type { ProcessEnd, Processes, ProcessSpec, RunningProcess } from '../process/types.js';
import { writeAnew } from './fence.js';

const IDLE_MS = 250;
const CODE_DIGITS = 3;
const STOPPED: ProcessEnd = { code: null, signal: null, stopped: true };

/** One command's part of a stream. It ends with the boundary and the exit code. */
class Frame {
  code?: number;
  private held = Buffer.alloc(0);

  constructor(
    private readonly boundary: string,
    private readonly onData?: (chunk: Buffer) => void,
  ) {}

  take(chunk: Buffer): void {
    if (this.code !== undefined) return;
    const data = Buffer.concat([this.held, chunk]);
    const found = data.indexOf(this.boundary);
    const own = found >= 0 ? found : Math.max(0, data.length - this.boundary.length);
    if (own > 0) this.onData?.(data.subarray(0, own));
    this.held = data.subarray(own);
    const code = this.held.toString('latin1', this.boundary.length, this.boundary.length + CODE_DIGITS);
    if (found >= 0 && code.length === CODE_DIGITS) this.code = Number(code);
  }
}

interface Turn {
  frames: Record<'stdout' | 'stderr', Frame>;
  end(end: ProcessEnd): void;
}

function lineFor({ command, cwd, env }: ProcessSpec, input: string, boundary: string): string {
  const argv = argvOf(command);
  const variables = Object.entries(env).map(([name, value]) => `export ${shellQuote(`${name}=${value}`)};`);
  const run = `(cd ${shellQuote(cwd)} || exit 128; ${variables.join(' ')} exec ${argv.map(shellQuote).join(' ')})`;
  const ending = `printf '${boundary}%0${CODE_DIGITS}d' $code`;
  // The kill is for whatever a filter has left behind.
  return `${run} <${shellQuote(input)}; code=$?; kill -s KILL -- -1 2>/dev/null; ${ending}; ${ending} >&2\n`;
}

/** What one command runs can take the shell over, and so outlive that command. Nothing outlives `rest`. */
export class StandingShell implements Processes {
  private shell?: RunningProcess;
  private turn?: Turn;
  private queue: Promise<unknown> = Promise.resolve();
  private idle?: NodeJS.Timeout;

  /** `inputFile` can be read inside under the same path, and not written. */
  constructor(
    private readonly sandbox: Processes,
    private readonly inputFile: string,
  ) {}

  start(spec: ProcessSpec): RunningProcess {
    const stopping = new AbortController();
    const stop = (): void => stopping.abort();
    if (spec.signal?.aborted) stop();
    spec.signal?.addEventListener('abort', stop);
    const ended = this.inTurn(() => this.run(spec, stopping.signal))
      .catch((startError): ProcessEnd => ({ code: null, signal: null, stopped: false, startError }))
      .finally(() => spec.signal?.removeEventListener('abort', stop));
    return { ended, stop };
  }

  /** Ends the shell once the commands that are waiting have run. A later one starts another. */
  rest(): Promise<unknown> {
    return this.inTurn(async () => {
      clearTimeout(this.idle);
      this.shell?.stop(0);
      await this.shell?.ended;
    });
  }

  private inTurn<T>(step: () => Promise<T>): Promise<T> {
    const done = this.queue.then(step);
    this.queue = done.catch(() => {});
    return done;
  }

  private async run(spec: ProcessSpec, stopped: AbortSignal): Promise<ProcessEnd> {
    if (stopped.aborted) return STOPPED;
    if (spec.input !== undefined) writeAnew(this.inputFile, spec.input);
    clearTimeout(this.idle);
    this.shell ??= this.open();
    const { shell } = this;
    const boundary = randomBytes(16).toString('hex');
    const frames = { stdout: new Frame(boundary, spec.onStdout), stderr: new Frame(boundary, spec.onStderr) };
    const stop = (): void => shell.stop(0);
    stopped.addEventListener('abort', stop);
    const end = await new Promise<ProcessEnd>((resolve) => {
      this.turn = { frames, end: resolve };
      shell.write?.(lineFor(spec, spec.input === undefined ? '/dev/null' : this.inputFile, boundary));
    });
    this.turn = undefined;
    stopped.removeEventListener('abort', stop);
    if (stopped.aborted) return shell.ended.then(() => STOPPED);
    this.idle = setTimeout(() => void this.rest(), IDLE_MS).unref();
    return end;
  }

  private open(): RunningProcess {
    const take = (stream: keyof Turn['frames']) => (chunk: Buffer) => {
      if (!this.turn) return;
      const { frames, end } = this.turn;
      frames[stream].take(chunk);
      const { code } = frames.stdout;
      if (code !== undefined && frames.stderr.code !== undefined) end({ code, signal: null, stopped: false });
    };
    const spec = { command: ['/bin/sh'], cwd: '/', env: {}, keepsInputOpen: true };
    const shell = this.sandbox.start({ ...spec, onStdout: take('stdout'), onStderr: take('stderr') });
    void shell.ended.then((end) => {
      this.shell = undefined;
      // The shell's own code says nothing of the command that it was running.
      this.turn?.end({ ...end, code: null });
    });
    return shell;
  }
}

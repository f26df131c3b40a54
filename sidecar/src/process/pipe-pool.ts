import { spawnSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Pipe } from './pipe.js';

const MADE_AT_ONCE = 32;
/** Each holds two descriptors, which every fork copies. */
const MAX_IDLE = 32;

/**
 * Real pipes for a child's output. Node's own are sockets, and on Linux a script cannot open one of those as
 * `/dev/stderr`. Node has no call that makes a pipe, so named ones are made in batches and reused.
 */
export class PipePool {
  private readonly idle: Pipe[] = [];
  private readonly unopened: string[] = [];
  private readonly spent = new WeakSet<Pipe>();
  private made = 0;
  private usable = process.platform === 'linux';

  constructor(private readonly folder: string) {}

  /**
   * Nothing where named pipes cannot be had; Node's sockets then do. A sandboxed task could keep hold of its pipe, and
   * read what a later task writes there, so it gets one `forOneUse`.
   */
  take(onData?: (chunk: Buffer) => void, forOneUse = false): Pipe | undefined {
    const pipe = this.idle.pop() ?? this.open();
    if (!pipe) return undefined;
    pipe.onData = onData;
    if (forOneUse) {
      this.spent.add(pipe);
      rmSync(pipe.path, { force: true });
    }
    return pipe;
  }

  /** Returns true if all its output has been handed over. Else that goes on until its reader closes. */
  giveBack(pipe: Pipe): boolean {
    if (this.idle.length >= MAX_IDLE || this.spent.has(pipe)) pipe.shut();
    else if (pipe.renew()) {
      this.idle.push(pipe);
      return true;
    }
    return false;
  }

  close(): void {
    for (const pipe of this.idle.splice(0)) pipe.shut();
  }

  private open(): Pipe | undefined {
    // They go with the data folder, if someone removes that.
    while (this.unopened.length > 0 && !existsSync(this.unopened.at(-1) as string)) this.unopened.pop();
    if (this.unopened.length === 0 && this.usable) this.makeMore();
    const path = this.unopened.pop();
    if (path === undefined) return undefined;
    try {
      const pipe = new Pipe(path);
      // Only the end of the stream proves that no process can still write into the next task's log.
      pipe.reader.once('end', () => this.spent.has(pipe) || this.unopened.push(path));
      return pipe;
    } catch {
      return undefined;
    }
  }

  private makeMore(): void {
    const paths = Array.from({ length: MADE_AT_ONCE }, () => join(this.folder, `pipe-${this.made++}`));
    this.usable = spawnSync('mkfifo', ['-m', '600', ...paths], { stdio: 'ignore', timeout: 5_000 }).status === 0;
    if (this.usable) this.unopened.push(...paths);
  }
}

import { spawnSync } from 'node:child_process';
import { closeSync, constants, openSync } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';

export interface Pipe {
  /** For the child; the parent closes it after the spawn. */
  writeEnd: number;
  reader: Socket;
}

const MADE_AT_ONCE = 32;
/** All pipes read into this, so that a flood leaves no garbage behind. */
const buffer = Buffer.allocUnsafe(64 * 1024);

/**
 * Real pipes for a child's output. Node's own are sockets, and on Linux a script cannot open one of those as
 * `/dev/stderr`. Node has no call that makes a pipe, so named ones are made in batches and reused.
 */
export class PipePool {
  private readonly free: string[] = [];
  private made = 0;
  private usable = process.platform === 'linux';

  constructor(private readonly folder: string) {}

  /** Nothing where named pipes cannot be had; Node's sockets then do. */
  open(onData?: (chunk: Buffer) => void): Pipe | undefined {
    if (this.free.length === 0 && this.usable) this.makeMore();
    const path = this.free.pop();
    if (path === undefined) return undefined;
    let readEnd: number | undefined;
    try {
      readEnd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
      const writeEnd = openSync(path, constants.O_WRONLY);
      const callback = (length: number): boolean => {
        onData?.(buffer.subarray(0, length));
        return true;
      };
      const options = { fd: readEnd, readable: true, writable: false, onread: { buffer, callback } };
      const reader = new Socket(options);
      // Only the end of the stream proves that no process can still write into the next task's log.
      reader.once('end', () => this.free.push(path));
      return { writeEnd, reader };
    } catch {
      if (readEnd !== undefined) closeSync(readEnd);
      return undefined;
    }
  }

  private makeMore(): void {
    const paths = Array.from({ length: MADE_AT_ONCE }, () => join(this.folder, `pipe-${this.made++}`));
    this.usable = spawnSync('mkfifo', ['-m', '600', ...paths], { stdio: 'ignore', timeout: 5_000 }).status === 0;
    if (this.usable) this.free.push(...paths);
  }
}

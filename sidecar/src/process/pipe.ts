import { closeSync, constants, openSync, readSync } from 'node:fs';
import { Socket } from 'node:net';

/** All pipes read into this, so that a flood leaves no garbage behind. */
const buffer = Buffer.allocUnsafe(64 * 1024);

/**
 * A named pipe with both ends open. While we hold the write end the reader never sees the end of the stream, so it can
 * serve one process after another. New streams would add about a sixth to the cost of a short command.
 */
export class Pipe {
  readonly reader: Socket;
  /** For the child. Nothing once the pipe has been shut. */
  writeEnd?: number;
  onData?: (chunk: Buffer) => void;
  private readonly readEnd: number;

  constructor(readonly path: string) {
    this.readEnd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const callback = (length: number): boolean => {
      this.onData?.(buffer.subarray(0, length));
      return true;
    };
    const options = { fd: this.readEnd, readable: true, writable: false, onread: { buffer, callback } };
    try {
      this.openWriteEnd();
      this.reader = new Socket(options);
    } catch (error) {
      this.shut();
      closeSync(this.readEnd);
      throw error;
    }
    this.reader
      .on('error', () => this.shut())
      .resume()
      .unref();
  }

  /** Lets the reader run to the end of the stream, and close. */
  shut(): void {
    if (this.writeEnd !== undefined) closeSync(this.writeEnd);
    this.writeEnd = undefined;
  }

  /** Readies it for another process, if it is empty and no process can still write into it. Else it is left shut. */
  renew(): boolean {
    this.shut();
    if (this.reader.destroyed) return false;
    try {
      // This gives 0 only at the end of the stream, and throws while an empty pipe has a writer.
      const length = readSync(this.readEnd, buffer);
      if (length > 0) {
        this.onData?.(buffer.subarray(0, length));
        return false;
      }
      this.openWriteEnd();
    } catch {
      return false;
    }
    this.onData = undefined;
    return true;
  }

  /** Not by its path: were another pipe there by now, with no reader, this would block for ever. */
  private openWriteEnd(): void {
    this.writeEnd = openSync(`/proc/self/fd/${this.readEnd}`, constants.O_WRONLY);
  }
}

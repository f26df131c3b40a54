import { closeSync, fstatSync, mkdirSync, openSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { TextTail } from '../output/text-tail.js';

const LARGEST_FILE_BYTES = 16 * 1024 * 1024;
const QUOTED_BYTES = 1_000;

/** A service's output, in a file that is moved to `….1` when it is full. */
export class ServiceLog {
  private readonly tail = new TextTail(QUOTED_BYTES);
  private descriptor: number;
  private size: number;

  constructor(readonly path: string) {
    mkdirSync(dirname(path), { recursive: true });
    this.descriptor = openSync(path, 'a', 0o600);
    this.size = fstatSync(this.descriptor).size;
  }

  write(text: string): void {
    this.tail.add(text);
    try {
      if (this.size > LARGEST_FILE_BYTES) this.rotate();
      writeFileSync(this.descriptor, text);
      this.size += Buffer.byteLength(text);
    } catch {
      // A full disk costs the service its log, not its life.
    }
  }

  lastWords(): string {
    return this.tail.text().trim();
  }

  close(): void {
    closeSync(this.descriptor);
  }

  private rotate(): void {
    this.size = 0;
    renameSync(this.path, `${this.path}.1`);
    const next = openSync(this.path, 'a', 0o600);
    this.close();
    this.descriptor = next;
  }
}

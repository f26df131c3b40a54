import { LIMITS } from '../../../shared/src/limits.js';

const isContinuation = (byte: number | undefined): boolean => ((byte ?? 0) & 0xc0) === 0x80;
const EMPTY = Buffer.alloc(0);

/** Keeps the last `limitBytes` of a stream, in one buffer that is reused, so that a flood leaves no garbage behind. */
export class TextTail {
  /** All that was added, kept or not. */
  totalBytes = 0;
  private buffer = EMPTY;
  private used = 0;

  constructor(private readonly limitBytes: number = LIMITS.outputBytes) {}

  get truncated(): boolean {
    return this.totalBytes > this.limitBytes;
  }

  add(piece: string | Buffer): void {
    const size = Buffer.byteLength(piece);
    this.totalBytes += size;
    if (size > this.limitBytes) {
      const bytes = Buffer.from(piece);
      this.makeRoom(this.limitBytes);
      this.used += bytes.copy(this.buffer, this.used, size - this.limitBytes);
      return;
    }
    this.makeRoom(size);
    this.used += typeof piece === 'string' ? this.buffer.write(piece, this.used) : piece.copy(this.buffer, this.used);
  }

  text(): string {
    let start = Math.max(0, this.used - this.limitBytes);
    while (this.truncated && start < this.used && isContinuation(this.buffer[start])) start++;
    return this.buffer.toString('utf8', start, this.used);
  }

  private makeRoom(size: number): void {
    if (this.used + size <= this.buffer.length) return;
    const kept = Math.min(this.used, this.limitBytes);
    const capacity = 2 * Math.min(kept + size, this.limitBytes);
    const target = capacity > this.buffer.length ? Buffer.allocUnsafe(capacity) : this.buffer;
    this.used = this.buffer.copy(target, 0, this.used - kept, this.used);
    this.buffer = target;
  }
}

/** The last `limitBytes` of `text`, cut between characters. */
export function lastBytes(text: string, limitBytes: number): string {
  if (text.length * 3 <= limitBytes) return text;
  const tail = new TextTail(limitBytes);
  tail.add(text);
  return tail.truncated ? tail.text() : text;
}

/** The start of `text`, in whole characters. */
export function firstBytes(text: string, limit: number): string {
  // In a stream, the decoder holds back a character that is cut.
  return new TextDecoder('utf-8', { ignoreBOM: true }).decode(Buffer.from(text).subarray(0, limit), { stream: true });
}

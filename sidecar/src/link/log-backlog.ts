import { formatBytes } from '../../../shared/src/limits.js';
import type { LogStream } from '../../../shared/src/task.js';

export interface LogPiece {
  seq: number;
  stream: LogStream;
  text: string;
}

interface Block {
  bytes: Buffer;
  used: number;
  runs: { seq: number; stream: LogStream; start: number }[];
}

const BLOCK_BYTES = 32 * 1024;
/** Most logs are a line or two. */
const SMALL_BLOCK_BYTES = 1_024;
const MAX_RUNS_PER_BLOCK = 256;
const MAX_SPARE_BLOCKS = 32;
const LONGEST_CHARACTER_BYTES = 4;

const encoder = new TextEncoder();

/** Lends memory to all backlogs. Reusing it keeps a flood from piling up garbage. */
export class BlockPool {
  lentBytes = 0;
  private readonly spare: Buffer[] = [];

  lend(small: boolean): Buffer {
    const bytes = small ? Buffer.allocUnsafe(SMALL_BLOCK_BYTES) : (this.spare.pop() ?? Buffer.allocUnsafe(BLOCK_BYTES));
    this.lentBytes += bytes.length;
    return bytes;
  }

  takeBack(bytes: Buffer): void {
    this.lentBytes -= bytes.length;
    if (bytes.length === BLOCK_BYTES && this.spare.length < MAX_SPARE_BLOCKS) this.spare.push(bytes);
  }
}

/** The part of one attempt's log that has not been sent yet. When it must shrink, it loses its middle and says so. */
export class LogBacklog {
  lastSeq = 0;
  private readonly blocks: Block[] = [];
  /** `seq` is that of a piece that was dropped, so the mark stands in its place. */
  private cut?: { before: number; seq: number; bytes: number };

  constructor(private readonly pool: BlockPool) {}

  get length(): number {
    return this.blocks.length;
  }

  /** Stores as much of `text` as one block takes, and returns the rest. */
  add(stream: LogStream, text: string): string {
    const block = this.blockWithRoom(text.length);
    if (block.runs.at(-1)?.stream !== stream) block.runs.push({ seq: ++this.lastSeq, stream, start: block.used });
    const { read, written } = encoder.encodeInto(text, block.bytes.subarray(block.used));
    block.used += written;
    return text.slice(read);
  }

  /** Removes the oldest pieces, a block's worth at most. */
  take(): LogPiece[] {
    const { cut } = this;
    if (cut?.before === 0) {
      this.cut = undefined;
      const text = `\n[${formatBytes(cut.bytes)} of output cut here: it came faster than the hub took it]\n`;
      return [{ seq: cut.seq, stream: 'system', text }];
    }
    const block = this.blocks.shift();
    if (!block) return [];
    if (cut) cut.before--;
    const pieces = block.runs.map(({ seq, stream, start }, index) => ({
      seq,
      stream,
      text: block.bytes.toString('utf8', start, block.runs[index + 1]?.start ?? block.used),
    }));
    this.pool.takeBack(block.bytes);
    return pieces;
  }

  /** Gives up one block. Returns false if there is no middle to cut. */
  shrink(): boolean {
    if (this.blocks.length < 3) return false;
    const middle = Math.floor(this.blocks.length / 2);
    const cut = this.cut ?? { before: middle, seq: 0, bytes: 0 };
    if (cut.before > middle) cut.before--;
    const [dropped] = this.blocks.splice(cut.before, 1) as [Block];
    this.cut = { before: cut.before, seq: dropped.runs[0]?.seq ?? 0, bytes: cut.bytes + dropped.used };
    this.pool.takeBack(dropped.bytes);
    return true;
  }

  discard(): void {
    for (const block of this.blocks.splice(0)) this.pool.takeBack(block.bytes);
  }

  private blockWithRoom(textLength: number): Block {
    const last = this.blocks.at(-1);
    if (last && last.bytes.length - last.used >= LONGEST_CHARACTER_BYTES && last.runs.length < MAX_RUNS_PER_BLOCK) {
      return last;
    }
    const block = { bytes: this.pool.lend(!last && textLength <= SMALL_BLOCK_BYTES / 2), used: 0, runs: [] };
    this.blocks.push(block);
    return block;
  }
}

import { LIMITS } from '../../../shared/src/limits.js';
import type { LogStream } from '../../../shared/src/task.js';
import { literalPattern } from '../controls/literal-pattern.js';
import { type Block, layOut, measure, type Row, type Size } from './rows.js';
import { coloursInForce, lastDrawn, normalize, safeCut, withoutColours } from './terminal-text.js';

const BLOCK_CHARS = 8_192;
const LAYOUTS_KEPT = 16;

/** A tab is stored as the spaces that it fills, so white space in a search stands for as much or more. */
function searchPattern(text: string): RegExp {
  // Trying each run of spaces from its start alone keeps the search linear.
  return new RegExp(
    literalPattern(text).replace(/[ \t]+/g, (run) => `(?<! ) {${run.length},}`),
    'gi',
  );
}

/**
 * A log as rows of a fixed width. It holds blocks of text and their row counts, and no object for each line, so
 * sixteen million short lines cost as little as one line of 32 MiB.
 */
export class LogBuffer {
  /** The oldest text was let go: a log that is followed live can outgrow what the hub keeps. */
  trimmed = false;
  /** The number of the line that the next text belongs to. */
  lastLine = 1;
  private blocks: Block[] = [];
  private blocksLetGo = 0;
  private chars = 0;
  private columns = 120;
  private colours = '';
  private unfinished = '';
  private unfinishedIsSystem = false;
  private layouts = new Map<Block, Row[]>();

  constructor(private readonly maxChars: number = LIMITS.logBytes * 1.5) {}

  get rowCount(): number {
    const tail = this.tail();
    return tail.firstRow + tail.rows;
  }

  append(stream: LogStream, text: string): void {
    const system = stream === 'system';
    if (system !== this.unfinishedIsSystem && this.unfinished) this.take('\n');
    this.unfinishedIsSystem = system;
    for (let at = 0; at < text.length; at += BLOCK_CHARS) this.take(text.slice(at, at + BLOCK_CHARS));
    if (this.chars > this.maxChars) this.trim();
  }

  wrapAt(columns: number): void {
    if (columns === this.columns) return;
    const narrower = Math.min(columns, this.columns);
    this.columns = columns;
    for (const block of this.blocks) if (block.widest > narrower) block.rows = measure(block.text, columns).rows;
    this.renumber();
  }

  rows(from: number, to: number): Row[] {
    const rows: Row[] = [];
    for (let index = this.blockAt(from); index <= this.blocks.length; index++) {
      const block = this.blocks[index] ?? this.tail();
      if (block.firstRow >= to) break;
      rows.push(...this.layoutOf(block).slice(Math.max(0, from - block.firstRow), to - block.firstRow));
    }
    return rows;
  }

  /** Grows as text is added. `findSince` takes it. */
  get bookmark(): number {
    return this.blocksLetGo + this.blocks.length;
  }

  /** The next row after `row` (or before it) in which `text` begins, in any case, going round at the ends. */
  find(text: string, row: number, direction: 1 | -1): number | null {
    const pattern = searchPattern(text);
    const blocks = [...this.blocks, this.tail()];
    const start = this.blockAt(row);
    for (let step = 0; step <= blocks.length; step++) {
      const index = (start + step * direction + blocks.length) % blocks.length;
      const found = this.rowsMatching(pattern, blocks, index).filter(
        (match) => step > 0 || (match - row) * direction > 0,
      );
      if (found.length > 0) return found.at(direction === 1 ? 0 : -1) as number;
    }
    return null;
  }

  /** The first row in which `text` begins, given that it was nowhere when the `bookmark` was taken. */
  findSince(text: string, bookmark: number): number | null {
    const pattern = searchPattern(text);
    const blocks = [...this.blocks, this.tail()];
    // The last block of that time may have grown, and a match may run into it from the one before.
    for (let index = Math.max(0, bookmark - this.blocksLetGo - 2); index < blocks.length; index++) {
      const [first] = this.rowsMatching(pattern, blocks, index);
      if (first !== undefined) return first;
    }
    return null;
  }

  private rowsMatching(pattern: RegExp, blocks: Block[], index: number): number[] {
    const block = blocks[index] as Block;
    const plain = withoutColours(block.text);
    const restOfLine = plain.endsWith('\n') ? '' : withoutColours(blocks[index + 1]?.text ?? '');
    return [...(plain + restOfLine).matchAll(pattern)]
      .filter((match) => match.index < plain.length)
      .map((match) => block.firstRow + measure(plain.slice(0, match.index + 1), this.columns).rows - 1);
  }

  private take(text: string): void {
    const joined = this.unfinished + text;
    const end = joined.lastIndexOf('\n') + 1;
    if (end > 0) this.store(normalize(joined.slice(0, end)));
    this.unfinished = lastDrawn(joined.slice(end));
    if (this.unfinished.length <= 2 * BLOCK_CHARS) return;
    const cut = safeCut(this.unfinished, this.unfinished.length - BLOCK_CHARS / 2);
    this.store(normalize(this.unfinished.slice(0, cut)));
    this.unfinished = this.unfinished.slice(cut);
  }

  private store(text: string): void {
    const size = measure(text, this.columns);
    const last = this.blocks.at(-1);
    if (last?.system === this.unfinishedIsSystem && last.text.length < BLOCK_CHARS / 2 && last.text.endsWith('\n')) {
      last.text += text;
      last.rows += size.rows;
      last.widest = Math.max(last.widest, size.widest);
      this.layouts.delete(last);
    } else {
      this.blocks.push(this.nextBlock(text, size));
    }
    this.chars += text.length;
    this.lastLine += size.lines;
    if (!this.unfinishedIsSystem) this.colours = coloursInForce(this.colours + text);
  }

  private nextBlock(text: string, { rows, widest }: Size): Block {
    const last = this.blocks.at(-1);
    return {
      text,
      rows,
      widest,
      colours: this.unfinishedIsSystem ? '' : this.colours,
      system: this.unfinishedIsSystem,
      firstLine: this.lastLine,
      continued: last !== undefined && !last.text.endsWith('\n'),
      firstRow: last ? last.firstRow + last.rows : 0,
    };
  }

  private tail(): Block {
    const text = normalize(this.unfinished);
    return this.nextBlock(text, measure(text, this.columns));
  }

  /** The index of the block that holds `row`; past the stored ones for the unfinished line. */
  private blockAt(row: number): number {
    const index = this.blocks.findIndex((block) => row < block.firstRow + block.rows);
    return index < 0 ? this.blocks.length : index;
  }

  private layoutOf(block: Block): Row[] {
    const rows = this.layouts.get(block) ?? layOut(block, this.columns);
    if (this.layouts.size >= LAYOUTS_KEPT) this.layouts.clear();
    this.layouts.set(block, rows);
    return rows;
  }

  private trim(): void {
    for (; this.chars > this.maxChars * 0.75; this.blocksLetGo++) {
      this.chars -= (this.blocks.shift() as Block).text.length;
    }
    this.trimmed = true;
    this.renumber();
  }

  private renumber(): void {
    let row = 0;
    for (const block of this.blocks) {
      block.firstRow = row;
      row += block.rows;
    }
    this.layouts.clear();
  }
}

import Anser from 'anser';
import { withoutColours } from './terminal-text.js';

export interface Span {
  text: string;
  /** As `r, g, b`. */
  colour: string | null;
  background: string | null;
  decorations: string[];
}

export interface Row {
  /** Null on the later rows of a wrapped line. */
  line: number | null;
  system: boolean;
  spans: Span[];
}

/** A run of a log's text, kept whole until some of it is on the screen. */
export interface Block {
  text: string;
  /** The colour codes in force where it begins. */
  colours: string;
  system: boolean;
  firstLine: number;
  /** Its first line began in the block before. */
  continued: boolean;
  firstRow: number;
  rows: number;
  widest: number;
}

export interface Size {
  /** When wrapped. */
  rows: number;
  /** Those that end in a line feed. */
  lines: number;
  /** The length of the longest line. */
  widest: number;
}

export function measure(text: string, columns: number): Size {
  const plain = withoutColours(text);
  let rows = 0;
  let lines = 0;
  let widest = 0;
  let start = 0;
  for (let end = plain.indexOf('\n'); end >= 0; end = plain.indexOf('\n', start)) {
    rows += Math.ceil((end - start) / columns) || 1;
    lines += 1;
    widest = Math.max(widest, end - start);
    start = end + 1;
  }
  const rest = plain.length - start;
  return { rows: rows + Math.ceil(rest / columns), lines, widest: Math.max(widest, rest) };
}

/** A surrogate pair that straddles a wrap goes to the later row. */
function wrapAt(text: string, index: number): number {
  return (text.codePointAt(index - 1) ?? 0) > 0xffff ? index - 1 : index;
}

export function layOut(block: Block, columns: number): Row[] {
  const { system } = block;
  let line = block.firstLine;
  let row: Row = { line: block.continued ? null : line, system, spans: [] };
  let used = 0;
  const rows = [row];
  const startRow = (number: number | null): void => {
    row = { line: number, system, spans: [] };
    rows.push(row);
    used = 0;
  };
  for (const { content, fg, bg, decorations } of Anser.ansiToJson(block.colours + block.text)) {
    for (const [index, piece] of content.split('\n').entries()) {
      if (index > 0) startRow(++line);
      for (let at = 0; at < piece.length; ) {
        if (used === columns) startRow(null);
        const taken = Math.min(columns - used, piece.length - at);
        const text = piece.slice(wrapAt(piece, at), wrapAt(piece, at + taken));
        row.spans.push({ text, colour: fg, background: bg, decorations });
        used += taken;
        at += taken;
      }
    }
  }
  return rows.slice(0, block.rows);
}

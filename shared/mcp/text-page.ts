// Cuts a long text into pages, by bytes of UTF-8 and between characters.
import { UserError } from '../src/problem.js';

/** Below the length at which clients cut a tool's answer, or put it in a file. */
export const PAGE_BYTES = 16_000;
/** A character has at most this many bytes after its first. */
const LONGEST_TRAIL = 3;

export interface TextPage {
  text: string;
  /** Where the next page begins. */
  end: number;
  hasMore: boolean;
}

type Pieces = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

const isTrail = (byte: number | undefined): boolean => ((byte ?? 0) & 0xc0) === 0x80;

/** Reads no further than the page, and keeps nothing else. */
export async function pageAt(pieces: Pieces, offset: number): Promise<TextPage> {
  // One byte more shows whether the text goes on, and whether the cut is inside a character.
  const page = Buffer.alloc(PAGE_BYTES + 1);
  let passed = 0;
  let length = 0;
  for await (const piece of pieces) {
    const wanted = piece.subarray(Math.max(0, offset - passed)).subarray(0, page.length - length);
    page.set(wanted, length);
    length += wanted.length;
    passed += piece.length;
    if (length === page.length) break;
  }
  if (offset > passed) throw new UserError(`offset ${offset} is past the end: the text has ${passed} bytes`);
  const hasMore = length > PAGE_BYTES;
  let cut = Math.min(length, PAGE_BYTES);
  while (hasMore && cut > PAGE_BYTES - LONGEST_TRAIL && isTrail(page[cut])) cut--;
  return { text: page.toString('utf8', 0, cut), end: offset + cut, hasMore };
}

/** `isCut` says that there was text before it. */
export async function lastPage(pieces: Pieces): Promise<{ text: string; isCut: boolean }> {
  let kept: Buffer = Buffer.alloc(0);
  let passed = 0;
  for await (const piece of pieces) {
    kept = Buffer.concat([kept, piece.subarray(-PAGE_BYTES)]).subarray(-PAGE_BYTES);
    passed += piece.length;
  }
  let start = 0;
  while (start < LONGEST_TRAIL && isTrail(kept[start])) start++;
  return { text: kept.toString('utf8', start), isCut: passed > PAGE_BYTES };
}

/** For a text among the facts. The mark says how much is missing. */
export function clipped(text: string, length: number): string {
  if (text.length <= length) return text;
  return `${text.slice(0, length).toWellFormed()}… [${text.length - length} more characters]`;
}

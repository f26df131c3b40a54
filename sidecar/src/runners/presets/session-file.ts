import { createReadStream } from 'node:fs';
import { lstat } from 'node:fs/promises';
import { join } from 'node:path';
import { glob } from 'tinyglobby';
import { parseBounded } from '../bounded-json.js';
import type { SessionFormat } from './preset.js';

const MIB = 1024 * 1024;
const LONGEST_LINE_BYTES = 64 * MIB;
/** Without compression. */
const LARGEST_SESSION_BYTES = 512 * MIB;
const FIND_WITHIN_MS = 10_000;
const NEWLINE = 0x0a;

/** A session's file, as it was at one moment. */
export interface SessionFile {
  /** Under the CLI's own folder. */
  name: string;
  path: string;
  bytes: number;
  changedAt: number;
  /** Differs once the file has been written to or replaced. */
  stamp: string;
}

async function look(home: string, name: string): Promise<SessionFile | undefined> {
  const path = join(home, name);
  const stats = await lstat(path).catch(() => undefined);
  if (!stats?.isFile()) return undefined;
  const { ino, size: bytes, mtimeMs: changedAt } = stats;
  return { name, path, bytes, changedAt, stamp: `${ino}:${bytes}:${changedAt}` };
}

/** `lastName` spares the search while the file stays where it was. */
export async function findSessionFile(
  format: SessionFormat,
  { home, id }: { home: string; id: string },
  lastName?: string,
): Promise<SessionFile | undefined> {
  const known = lastName && (await look(home, lastName));
  if (known) return known;
  const names = await glob(format.pattern(id), { cwd: home, signal: AbortSignal.timeout(FIND_WITHIN_MS) });
  const files = await Promise.all(names.map((name) => look(home, name)));
  return files.flatMap((file) => file ?? []).sort((a, b) => b.changedAt - a.changedAt)[0];
}

/** Each line with its line end. What follows the last one is left out, since the CLI may be writing it. */
export async function* wholeLines(pieces: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let begun: Buffer[] = [];
  let begunBytes = 0;
  let allBytes = 0;
  for await (const piece of pieces) {
    allBytes += piece.length;
    if (allBytes > LARGEST_SESSION_BYTES) throw new RangeError('it is too large');
    let start = 0;
    for (let end = piece.indexOf(NEWLINE) + 1; end > 0; end = piece.indexOf(NEWLINE, start) + 1) {
      yield Buffer.concat([...begun, piece.subarray(start, end)]);
      [begun, begunBytes, start] = [[], 0, end];
    }
    begun.push(piece.subarray(start));
    begunBytes += piece.length - start;
    if (begunBytes > LONGEST_LINE_BYTES) throw new RangeError('one of its lines is too long');
  }
}

export async function* linesOfFile(path: string, fromByte: number, toByte: number): AsyncGenerator<Buffer> {
  if (toByte > LARGEST_SESSION_BYTES) throw new RangeError('it is too large');
  if (toByte > fromByte) yield* wholeLines(createReadStream(path, { start: fromByte, end: toByte - 1 }));
}

/** The entry in a line that has one of `marks`. Most lines have none, and are not parsed. */
export function entryWith<Entry>(line: Buffer, marks: readonly string[]): Entry | undefined {
  if (!marks.some((mark) => line.includes(mark))) return undefined;
  try {
    return parseBounded(line.toString()) as Entry;
  } catch {
    // A kill can tear a line, which the next run then continues.
    return undefined;
  }
}

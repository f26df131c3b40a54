import { parseBounded } from '../bounded-json.js';
import type { CliHome } from '../local-session.js';
import { findFiles, type HomeFile, lookAt, openFile } from './cli-home.js';
import type { SessionFormat } from './preset.js';

const MIB = 1024 * 1024;
const LONGEST_LINE_BYTES = 64 * MIB;
/** Without compression. */
const LARGEST_SESSION_BYTES = 512 * MIB;
const FIND_WITHIN_MS = 10_000;
const NEWLINE = 0x0a;

/** `lastName` spares the search while the file stays where it was. */
export async function findSessionFile(
  format: SessionFormat,
  session: CliHome & { id: string },
  lastName?: string,
): Promise<HomeFile | undefined> {
  const known = lastName && (await lookAt(session, lastName));
  return known || (await findFiles(session, format.pattern(session.id), AbortSignal.timeout(FIND_WITHIN_MS)))[0];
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

export async function* linesOfFile(file: HomeFile, fromByte: number, toByte: number): AsyncGenerator<Buffer> {
  if (toByte > LARGEST_SESSION_BYTES) throw new RangeError('it is too large');
  if (toByte > fromByte)
    yield* wholeLines((await openFile(file)).createReadStream({ start: fromByte, end: toByte - 1 }));
}

/** The entry in a line that has one of `marks`. Most lines have none, and are not parsed. */
export function entryWith<Entry>(line: Buffer | string, marks: readonly string[]): Entry | undefined {
  if (!marks.some((mark) => line.includes(mark))) return undefined;
  try {
    return parseBounded(line.toString()) as Entry;
  } catch {
    // A kill can tear a line, which the next run then continues.
    return undefined;
  }
}

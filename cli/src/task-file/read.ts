import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import { decodeText, readTextFile } from '../../../shared/src/node/text-file.js';
import { UserError } from '../../../shared/src/problem.js';

/** The largest batch, indented and in UTF-16. */
const LARGEST_INPUT = 4 * LIMITS.batchRequestBytes;

export const sourceName = (path: string): string => (path === '-' ? 'stdin' : path);

/** A file's text, or for `-` that of standard input. */
export async function readSource(path: string): Promise<string> {
  if (path !== '-') return readTextFile(path);
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of process.stdin) {
    size += piece.length;
    if (size > LARGEST_INPUT) throw new UserError(`stdin is past the limit of ${formatBytes(LARGEST_INPUT)}`);
    pieces.push(piece);
  }
  return decodeText(Buffer.concat(pieces), 'stdin');
}

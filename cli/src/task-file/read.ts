import { extname } from 'node:path';
import type { ParsedFile } from '../../../shared/src/documents/document.js';
import { parseJson } from '../../../shared/src/documents/json.js';
import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import { decodeText, readTextFile, refuseCodeFence } from '../../../shared/src/node/text-file.js';
import { UserError } from '../../../shared/src/problem.js';
import { parseYaml } from './yaml.js';

/** The largest batch, indented and in UTF-16. */
const LARGEST_INPUT = 4 * LIMITS.batchRequestBytes;
const LOOKS_LIKE_JSON = /^[\s[]*\{\s*["}]/;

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

/** By the name's ending, else by the look of the text. Faulty JSON is never given a second reading as YAML. */
export function parseSource(given: string, source: string): ParsedFile {
  // Files that were joined with `cat` keep their byte order marks.
  const text = given.replace(/\r\n?/g, '\n').replace(/^\uFEFF+/gm, '');
  refuseCodeFence(text, source);
  const ending = extname(source).toLowerCase();
  if (ending === '.jsonl' || ending === '.ndjson') return parseJson(text, source, true);
  const isJson = ending === '.json' || (ending !== '.yaml' && ending !== '.yml' && LOOKS_LIKE_JSON.test(text));
  return isJson ? parseJson(text, source) : parseYaml(text, source);
}

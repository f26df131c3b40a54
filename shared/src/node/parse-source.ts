import { extname } from 'node:path';
import type { ParsedFile } from '../documents/document.js';
import { parseJson } from '../documents/json.js';
import { refuseCodeFence } from './text-file.js';
import { parseYaml } from './yaml-document.js';

const LOOKS_LIKE_JSON = /^[\s[]*\{\s*["}]/;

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

import { LIMITS } from '../../../shared/src/limits.js';
import { invalidRequest, messageOf, Refusal } from '../../../shared/src/problem.js';

/** The schemas hold each field to the exact limit, and name it. This only spares the parser a hopeless body. */
const HOPELESS_DEPTH = 1_000;
const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\[]{}');

const decoder = new TextDecoder('utf-8', { fatal: true });

function isHopelesslyDeep(bytes: Buffer): boolean {
  let depth = 0;
  let inText = false;
  for (let index = 0; index < bytes.length && depth <= HOPELESS_DEPTH; index++) {
    const byte = bytes[index];
    if (byte === QUOTE) inText = !inText;
    else if (inText) index += byte === BACKSLASH ? 1 : 0;
    else if (byte === OPEN_LIST || byte === OPEN_OBJECT) depth++;
    else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) depth--;
  }
  return depth > HOPELESS_DEPTH;
}

function decode(bytes: Buffer): string {
  try {
    return decoder.decode(bytes);
  } catch {
    throw new Refusal('invalid_json', 'the body is not valid UTF-8');
  }
}

/** An empty body is no value. Throws a `Refusal`. */
export function parseJsonBody(bytes: Buffer): unknown {
  if (bytes.length === 0) return undefined;
  if (isHopelesslyDeep(bytes)) {
    throw invalidRequest([{ path: '', message: `the body is past the nesting limit of ${LIMITS.jsonDepth}` }]);
  }
  const text = decode(bytes);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Refusal('invalid_json', `the body is not valid JSON: ${messageOf(error)}`);
  }
}

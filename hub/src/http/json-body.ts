import { messageOf, Refusal } from '../../../shared/src/problem.js';

/** Far past the limit of every field, and well short of what overflows a stack. */
const HOPELESS_DEPTH = 1_000;
const [SPACE, QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from(' "\\[]{}');

const decoder = new TextDecoder('utf-8', { fatal: true });

/**
 * Empties, in place, each list and object that lies hopelessly deep. What is left is still too deep, so the schema
 * refuses that one field by name, and the other tasks of a bulk request stand.
 */
function pruneDepths(bytes: Buffer): void {
  let depth = 0;
  let inText = false;
  let contentsAt = 0;
  for (let index = 0; index < bytes.length; index++) {
    const byte = bytes[index];
    if (byte === QUOTE) inText = !inText;
    else if (inText) index += byte === BACKSLASH ? 1 : 0;
    else if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
      if (++depth === HOPELESS_DEPTH) contentsAt = index + 1;
    } else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) {
      if (depth-- === HOPELESS_DEPTH) bytes.fill(SPACE as number, contentsAt, index);
    }
  }
  if (depth >= HOPELESS_DEPTH) bytes.fill(SPACE as number, contentsAt);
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
  pruneDepths(bytes);
  const text = decode(bytes);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Refusal('invalid_json', `the body is not valid JSON: ${messageOf(error)}`);
  }
}

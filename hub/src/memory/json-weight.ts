// What JSON will cost in the heap, found from its bytes before it is parsed. `{}` is 2 bytes as text and 64 as an
// object, so a limit on the text alone bounds nothing.
import { isAscii } from 'node:buffer';

const [QUOTE, BACKSLASH, COMMA, COLON, ZERO, NINE] = Buffer.from('"\\,:09');
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('[]{}');

/** V8's costs in bytes, when no two keys are alike. A key that is a number gives its object an array as well. */
const WEIGHT = { container: 64, item: 16, key: 100, numericKey: 280 } as const;
/** One character past Latin-1 makes V8 keep the whole of a string at two bytes each. */
export const TEXT_WEIGHT = 2;
/** Shorter text is not worth a closer look. */
const SHORT_BYTES = 512;

export interface Structure {
  /** Of its lists, objects and keys, without their text. */
  weight: number;
  keys: number;
}

/** A key or a value, with the space around it. */
export interface Span extends Structure {
  start: number;
  end: number;
}

/** Reads up to the comma, colon or bracket that ends the value. With `isWhole`, only the end of the bytes does. */
function scan(bytes: Buffer, start: number, isWhole: boolean): Span {
  let weight = 0;
  let keys = 0;
  let depth = isWhole ? Number.POSITIVE_INFINITY : 0;
  let initial = 0;
  let end = start;
  for (; end < bytes.length; end++) {
    const byte = bytes[end];
    if (byte === QUOTE) {
      initial = bytes[++end] ?? 0;
      while (end < bytes.length && bytes[end] !== QUOTE) end += bytes[end] === BACKSLASH ? 2 : 1;
    } else if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
      depth++;
      weight += WEIGHT.container;
    } else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) {
      if (depth-- === 0) break;
    } else if (byte === COMMA || byte === COLON) {
      if (depth === 0) break;
      const mayBeNumber = initial === BACKSLASH || (initial >= (ZERO as number) && initial <= (NINE as number));
      const keyWeight = mayBeNumber ? WEIGHT.numericKey : WEIGHT.key;
      weight += byte === COMMA ? WEIGHT.item : keyWeight;
      if (byte === COLON) keys++;
    }
  }
  return { start, end, weight, keys };
}

/** The bytes need not be valid JSON. */
export function structureOf(bytes: Buffer): Structure {
  return scan(bytes, 0, true);
}

export function structureWeight(bytes: Buffer): number {
  return structureOf(bytes).weight;
}

export function textWeight(bytes: Buffer): number {
  const isNarrow = bytes.length > SHORT_BYTES && isAscii(bytes) && !bytes.includes('\\u');
  return isNarrow ? bytes.length : bytes.length * TEXT_WEIGHT;
}

/** The first `limit` parts of the list or object that opens at `opening`. An object's keys and values alternate. */
export function partsOf(bytes: Buffer, opening: number, limit: number): Span[] {
  const parts: Span[] = [];
  for (let end = opening, more = true; more && parts.length < limit; ) {
    const part = scan(bytes, end + 1, false);
    parts.push(part);
    end = part.end;
    more = bytes[end] === COMMA || bytes[end] === COLON;
  }
  return parts;
}

/** More than any object has whose members are looked for. */
const MEMBERS_SEARCHED = 64;

/** The values of an object's members, by each key as it is written, with its quotes. */
export function membersOf(bytes: Buffer): Map<string, Span> {
  const parts = partsOf(bytes, bytes.indexOf(OPEN_OBJECT as number), 2 * MEMBERS_SEARCHED);
  const members = new Map<string, Span>();
  for (let index = 1; index < parts.length; index += 2) {
    const key = parts[index - 1] as Span;
    members.set(bytes.toString('utf8', key.start, key.end).trim(), parts[index] as Span);
  }
  return members;
}

const NULL = Buffer.from('null');

/** The JSON with `null` in place of each span. */
export function without(bytes: Buffer, spans: readonly Span[]): Buffer {
  const pieces: Buffer[] = [];
  let reached = 0;
  for (const { start, end } of spans.toSorted((first, second) => first.start - second.start)) {
    pieces.push(bytes.subarray(reached, start), NULL);
    reached = end;
  }
  return Buffer.concat([...pieces, bytes.subarray(reached)]);
}

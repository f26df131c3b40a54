// Parsing costs by the number of values: 9 MB of `{}` take hundreds of megabytes. So long JSON is weighed first.
import { LARGEST_DATA_BYTES } from '../attempt/data-limits.js';

/** Leaves room for small members beside the largest `data`. */
const HEAVIEST_WHOLE = LARGEST_DATA_BYTES + 64 * 1024;

export class TooManyValues extends Error {
  override name = 'TooManyValues';
}

/** Where the string that opens at `start` ends, or the text's end if it never does. */
function closingQuote(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let escapes = 0;
    while (text[end - escapes - 1] === '\\') escapes++;
    if (escapes % 2 === 0) return end;
  }
  return text.length;
}

/** What a character outside a string adds to the weight, by its code. A string counts as its two quotes. */
const WEIGHTS = new Uint8Array(2 ** 16);
for (const mark of '{}[],:"') WEIGHTS[mark.charCodeAt(0)] = mark === '"' ? 2 : 1;
/** What it adds to the depth. */
const STEPS = new Int8Array(2 ** 16);
for (const mark of '{[]}') STEPS[mark.charCodeAt(0)] = '{['.includes(mark) ? 1 : -1;
const QUOTE = '"'.charCodeAt(0);

/**
 * Weighs the list or object that opens at `start`, as far as the text goes. Only punctuation counts, which no way of
 * writing the same value can spare, so nothing that would fit in a result is too heavy.
 */
function weigh(text: string, start: number): { weight: number; end: number } {
  let weight = 0;
  let depth = 0;
  let at = start;
  do {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(text, at);
    weight += WEIGHTS[code] as number;
    depth += STEPS[code] as number;
  } while (++at < text.length && depth > 0);
  return { weight, end: at };
}

/** Finds the lists and objects, one level down, that no result could hold. */
function findHeavy(text: string): { spans: { start: number; end: number }[]; restWeight: number } {
  const spans = [];
  let restWeight = 0;
  for (let at = text.search(/\S/) + 1; at < text.length && restWeight <= HEAVIEST_WHOLE; ) {
    // For any other character, this takes one step.
    const { weight, end } = weigh(text, at);
    if (weight > LARGEST_DATA_BYTES) spans.push({ start: at, end });
    else restWeight += weight;
    at = end;
  }
  return { spans, restWeight };
}

/** Whether `text` begins with a list or an object that is far too large for a result. */
export function isTooHeavy(text: string): boolean {
  return text.length > LARGEST_DATA_BYTES && weigh(text, text.search(/\S/)).weight > LARGEST_DATA_BYTES;
}

/** Stands for a member that was too large to build. */
export const TOO_LARGE = '\0too large';

/**
 * As `JSON.parse`, but a member of the outermost value that is far too large for a result becomes `TOO_LARGE`, unread.
 * Throws `TooManyValues` if the rest is too large as well.
 */
export function parseBounded(text: string): unknown {
  if (text.length <= LARGEST_DATA_BYTES || !/^\s*[[{]/.test(text)) return JSON.parse(text);
  const { spans, restWeight } = findHeavy(text);
  if (restWeight > HEAVIEST_WHOLE) throw new TooManyValues();
  if (spans.length === 0) return JSON.parse(text);
  const kept = spans.map(({ start }, index) => text.slice(spans[index - 1]?.end, start));
  return JSON.parse([...kept, text.slice(spans.at(-1)?.end)].join(JSON.stringify(TOO_LARGE)));
}

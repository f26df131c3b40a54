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

/**
 * Finds the lists and objects, one level down, that no result could hold. A weight counts only punctuation, which no
 * way of writing the same value can spare, so nothing that would fit is too heavy.
 */
function findHeavy(text: string): { spans: { start: number; end: number }[]; restWeight: number } {
  const spans = [];
  let [depth, weight, start, weightAtStart] = [0, 0, 0, 0];
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') {
      at = closingQuote(text, at);
      weight += 2;
    } else if (character === '{' || character === '[') {
      if (++depth === 2) [start, weightAtStart] = [at, weight];
      weight++;
    } else if (character === '}' || character === ']') {
      weight++;
      if (depth-- !== 2 || weight - weightAtStart <= LARGEST_DATA_BYTES) continue;
      spans.push({ start, end: at + 1 });
      weight = weightAtStart;
    } else if (character === ',' || character === ':') weight++;
  }
  return { spans, restWeight: weight };
}

/** Whether `text`, if it is JSON, is far too large for a result. */
export function isTooHeavy(text: string): boolean {
  if (text.length <= LARGEST_DATA_BYTES) return false;
  const { spans, restWeight } = findHeavy(text);
  return spans.length > 0 || restWeight > LARGEST_DATA_BYTES;
}

/** Stands for a member that was too large to build. */
export const TOO_LARGE = '\0too large';

/**
 * As `JSON.parse`, but a member of the outermost value that is far too large for a result becomes `TOO_LARGE`, unread.
 * Throws `TooManyValues` if the rest is too large as well.
 */
export function parseBounded(text: string): unknown {
  if (text.length <= LARGEST_DATA_BYTES) return JSON.parse(text);
  const { spans, restWeight } = findHeavy(text);
  if (restWeight > HEAVIEST_WHOLE) throw new TooManyValues();
  if (spans.length === 0) return JSON.parse(text);
  const kept = spans.map(({ start }, index) => text.slice(spans[index - 1]?.end, start));
  return JSON.parse([...kept, text.slice(spans.at(-1)?.end)].join(JSON.stringify(TOO_LARGE)));
}

import { SEARCHED_FIELDS, type SearchedField, type Snippet } from '../../../../../shared/src/search.js';
import { termsOfWord, type Word, wordsIn } from './words.js';

/** In characters. */
const SNIPPET = { length: 200, lead: 40, longestWord: 100 };
const MATCHES_WEIGHED = 500;

interface Match {
  start: number;
  end: number;
  term: string;
}

interface Passage {
  field: SearchedField;
  text: string;
  matches: Match[];
  distinct: number;
}

function matchesIn(text: string, wanted: ReadonlySet<string>): Match[] {
  return wordsIn(text).flatMap(({ start, end, term, parts }) => {
    const found = wanted.has(term) ? term : parts.find((part) => wanted.has(part));
    return found === undefined ? [] : { start, end: Math.min(end, start + SNIPPET.longestWord), term: found };
  });
}

/** The first stretch of a field that has the most of the words. */
function bestPassage(field: SearchedField, whole: string, wanted: ReadonlySet<string>): Passage {
  const text = whole.replace(/\s+/g, ' ').trim();
  const all = matchesIn(text, wanted).slice(0, MATCHES_WEIGHED);
  let best: Passage = { field, text, matches: [], distinct: 0 };
  for (const [index, { start }] of all.entries()) {
    const matches = all.slice(index).filter(({ end }) => end <= start + SNIPPET.length - SNIPPET.lead);
    const distinct = new Set(matches.map(({ term }) => term)).size;
    if (distinct > best.distinct) best = { field, text, matches, distinct };
    if (distinct === wanted.size) break;
  }
  return best;
}

/** Where to cut, at a space if there is one between the edge and the matches. */
function edgesOf({ text, matches }: Passage): [from: number, to: number] {
  const [first, last] = [matches[0]?.start ?? 0, matches.at(-1)?.end ?? 0];
  const from = Math.max(0, Math.min(first - SNIPPET.lead, text.length - SNIPPET.length));
  const to = Math.min(text.length, from + SNIPPET.length);
  const spaceBefore = text.slice(from, first).indexOf(' ');
  const spaceAfter = text.slice(last, to).lastIndexOf(' ');
  return [from > 0 ? from + spaceBefore + 1 : 0, to < text.length && spaceAfter >= 0 ? last + spaceAfter : to];
}

function partsOf(passage: Passage): Snippet['parts'] {
  const { text, matches } = passage;
  const [from, to] = edgesOf(passage);
  const parts: Snippet['parts'] = [];
  const add = (piece: string, match: boolean): void => {
    const last = parts.at(-1);
    if (last?.match === match) last.text += piece.toWellFormed();
    else if (piece) parts.push({ text: piece.toWellFormed(), match });
  };
  if (from > 0) add('…', false);
  let place = from;
  for (const { start, end } of matches) {
    add(text.slice(place, start), false);
    add(text.slice(Math.max(place, start), end), true);
    place = end;
  }
  add(text.slice(place, to), false);
  if (to < text.length) add('…', false);
  return parts;
}

/** From the field that has the most of the words close together. */
export function snippetOf(texts: Record<SearchedField, string>, words: readonly Word[]): Snippet {
  const wanted = new Set(words.flatMap(termsOfWord));
  const passages = SEARCHED_FIELDS.map((field) => bestPassage(field, texts[field], wanted));
  const best = passages.reduce((most, passage) => (passage.distinct > most.distinct ? passage : most));
  return { field: best.field, parts: partsOf(best) };
}

// Cuts text into the terms that are indexed and looked for. The index holds them, so a change here needs a migration.
import { stem } from './stem.js';

export interface Word {
  start: number;
  end: number;
  term: string;
  /** The terms of `parse` and `Date` in `parseDate`. Empty for a plain word. */
  parts: readonly string[];
}

/** These scripts put no space between words, or join particles to them. */
const UNSPACED = '\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}ー\\p{sc=Hangul}\\p{sc=Thai}';
const RUN = new RegExp(
  `((?:(?=[\\p{L}\\p{M}\\p{N}])[${UNSPACED}]\\p{M}*)+)|(?:(?![${UNSPACED}])[\\p{L}\\p{M}\\p{N}])+`,
  'gu',
);
const HUMP = /(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;
const ACCENTS = /[\u0300-\u036f\ufe00-\ufe0f]/g;
/** Unicode does not take these apart into a letter and an accent. */
const PLAIN_LETTERS: Record<string, string> = { ł: 'l', ø: 'o', đ: 'd', ħ: 'h', ı: 'i', ß: 'ss', æ: 'ae', œ: 'oe' };
const STROKED = new RegExp(`[${Object.keys(PLAIN_LETTERS).join('')}]`, 'g');
const NOT_IN_A_TERM = /[^\p{L}\p{M}\p{N}]/gu;
const TERM_LENGTH = 40;
/** A longer run is data, such as base64, and no name. */
const LONGEST_COMPOUND = 80;
const REMEMBERED_WORDS = 10_000;

function termOf(text: string): string {
  const folded = text.normalize('NFKD').toLowerCase().replace(ACCENTS, '').normalize('NFC');
  const plain = folded.replace(STROKED, (letter) => PLAIN_LETTERS[letter] as string);
  return stem(plain.slice(0, TERM_LENGTH).replace(NOT_IN_A_TERM, ''));
}

const remembered = new Map<string, Pick<Word, 'term' | 'parts'>>();

function termsOfRun(run: string): Pick<Word, 'term' | 'parts'> {
  if (run.length > LONGEST_COMPOUND) return { term: termOf(run.slice(0, LONGEST_COMPOUND)), parts: [] };
  let terms = remembered.get(run);
  if (!terms) {
    // A slice would keep its whole text alive.
    const own = Buffer.from(run).toString();
    const parts = own.split(HUMP);
    terms = { term: termOf(own), parts: parts.length > 1 ? parts.map(termOf).filter(Boolean) : [] };
    if (remembered.size >= REMEMBERED_WORDS) remembered.clear();
    remembered.set(own, terms);
  }
  return terms;
}

/** Each pair of neighbours is a word, with its two characters as parts. */
function pairsIn(run: string, runStart: number): Word[] {
  const characters = [...run.matchAll(/.\p{M}*/gu)].map(({ 0: text, index }) => ({
    start: runStart + index,
    end: runStart + index + text.length,
    term: termsOfRun(text).term,
    parts: [],
  }));
  if (characters.length === 1) return characters;
  return characters.slice(1).map(({ end, term }, index) => {
    const before = characters[index] as Word;
    return { start: before.start, end, term: before.term + term, parts: [before.term, term].filter(Boolean) };
  });
}

export function wordsIn(text: string): Word[] {
  const words: Word[] = [];
  for (const { 0: run, 1: unspaced, index: start } of text.matchAll(RUN)) {
    if (unspaced) words.push(...pairsIn(run, start));
    else words.push({ start, end: start + run.length, ...termsOfRun(run) });
  }
  return words.filter(({ term }) => term !== '');
}

const UNSPACED_START = new RegExp(`^[${UNSPACED}]`, 'u');

/** Whether a text that has only its parts, as `parse_date` has those of `parseDate`, counts as having the word. */
export function isCompound({ term, parts }: Word): boolean {
  return parts.length > 0 && !UNSPACED_START.test(term);
}

export function termsOfWord(word: Word): string[] {
  return isCompound(word) ? [word.term, ...word.parts] : [word.term];
}

const STOP_WORDS = new Set(
  `a an and are as at be been but by can could did do does for from had has have how i if in into is it its me my of on
  or our please s should so t than that the their them then there these they this those to was we were what when where
  which who why will with would you your`.split(/\s+/),
);

/** Without words such as "the", which tell no task from another. */
export function tellingWordsIn(text: string): Word[] {
  return wordsIn(text).filter(({ start, end }) => !STOP_WORDS.has(text.slice(start, end).toLowerCase()));
}

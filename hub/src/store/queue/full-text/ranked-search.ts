import { invalidRequest } from '../../../../../shared/src/problem.js';
import { SEARCH_LIMITS, type Snippet } from '../../../../../shared/src/search.js';
import { LOADED_WEIGHT, type Room } from '../../../memory/room.js';
import type { Database } from '../../db/sql.js';
import type { TermQuery } from '../../db/text-index.js';
import { SizeRecords } from '../../outputs/sizes.js';
import { nameMark, repoMark, type Strengths } from './entries.js';
import { bestFirst, type IndexReader, type Scored } from './index-reader.js';
import { snippetOf } from './snippet.js';
import { readTexts } from './task-texts.js';
import { isCompound, tellingWordsIn, termsOfWord, type Word, wordsIn } from './words.js';

export interface Found {
  /** Best first. */
  ranked: Scored[];
  words: readonly Word[];
  indexing: boolean;
  capped: boolean;
}

interface Hit {
  score: number;
  snippet: Snippet;
}

function queryWords(text: string): Word[] {
  const telling = tellingWordsIn(text);
  const words = [...new Map((telling.length > 0 ? telling : wordsIn(text)).map((word) => [word.term, word])).values()];
  if (words.length > 0 && words.length <= SEARCH_LIMITS.queryWords) return words;
  const message =
    words.length === 0
      ? 'must have a letter or a digit'
      : `is past the limit of ${SEARCH_LIMITS.queryWords} words; shorten it`;
  throw invalidRequest([{ path: 'q', message }]);
}

function queryFor(word: Word, spell: (term: string) => string): TermQuery {
  const whole = spell(word.term);
  return isCompound(word) ? { any: [whole, { all: word.parts.map(spell) }] } : whole;
}

function scoreOf(strengths: Strengths, words: readonly Word[]): number {
  const ofParts = ({ parts }: Word): number => Math.min(...parts.map((part) => strengths.get(part) ?? 0));
  const ofWord = (word: Word): number => strengths.get(word.term) ?? (isCompound(word) ? ofParts(word) : 0);
  return words.reduce((sum, word) => sum + ofWord(word), 0) / words.length;
}

/** Finds the tasks that have all the words of a text. */
export class RankedSearch {
  constructor(
    private readonly database: Database,
    private readonly index: IndexReader,
  ) {}

  async find(text: string, repo?: string): Promise<Found> {
    const { index } = this;
    const words = queryWords(text);
    const indexing = (await index.isFarBehind()) || !(await index.refresh());
    const newest = (spell: (term: string) => string): Promise<number[]> => {
      const all = [...words.map((word) => queryFor(word, spell)), ...(repo === undefined ? [] : [repoMark(repo)])];
      return index.newest({ all }, SEARCH_LIMITS.ranked + 1);
    };
    const anywhere = await newest((term) => term);
    const capped = anywhere.length > SEARCH_LIMITS.ranked;
    // A task that is named for the words is not crowded out by newer ones that only mention them.
    const named = capped ? await newest(nameMark) : [];
    const seqs = [...new Set([anywhere, named].flatMap((found) => found.slice(0, SEARCH_LIMITS.ranked)))];
    const strengths = await index.strengths(seqs, words.flatMap(termsOfWord));
    const ranked = bestFirst([...strengths].map(([seq, ofTask]) => ({ seq, score: scoreOf(ofTask, words) })));
    return { ranked, words, indexing, capped };
  }

  /** By the ids of the tasks. It loads one at a time, and leaves out those that are gone. */
  async describe(page: readonly Scored[], words: readonly Word[], room: Room): Promise<Map<string, Hit>> {
    const { read } = this.database;
    const sizes = await new SizeRecords(read).ofTasks(page.map(({ seq }) => seq));
    await room.resize(Math.max(0, ...sizes.map(([, bytes]) => bytes)) * LOADED_WEIGHT);
    const hits = new Map<string, Hit>();
    for (const { seq, score } of page) {
      for (const texts of await readTexts(read, [seq])) hits.set(texts.id, { score, snippet: snippetOf(texts, words) });
      await this.index.rest();
    }
    return hits;
  }
}

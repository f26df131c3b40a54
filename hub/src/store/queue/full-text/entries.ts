// A task's row in `search_entries`. Beside its words it has marks, which begin with `_`, as no word does.
import { hash } from 'node:crypto';
import { plainAddress } from '../../../../../shared/src/repository.js';
import type { SearchedField } from '../../../../../shared/src/search.js';
import type { StepKind, TaskTexts } from './task-texts.js';
import { wordsIn } from './words.js';

export interface Entry {
  /** Each once, with spaces between. */
  terms: string;
  /** ` term:weight` for each term whose weight is more than 1. */
  weights: string;
}

/** What one occurrence counts for. */
const FIELD_WEIGHTS: Record<SearchedField, number> = { name: 8, prompt: 2, paths: 2, answer: 1 };
/** However often a field has a term, it counts this often at most. So a log that repeats a word beats no name. */
const MOST_OCCURRENCES = 3;
/** The weight at which a term gives half of its score. */
const HALF_WEIGHT = 3;
/** PostgreSQL refuses a vector of more than 1 MB. Text as people write it stays far below this. */
const MOST_TERM_BYTES = 256 * 1024;

/** A task is marked with the run of seqs that it lies in, once for each of these lengths. */
export const ERA_SEQS = { short: 2 ** 13, long: 2 ** 18 };
type Era = keyof typeof ERA_SEQS;

export const eraOf = (era: Era, seq: number): number => Math.floor(seq / ERA_SEQS[era]);
export const eraMark = (era: Era, index: number): string => `_${era}${index}`;
export const nameMark = (term: string): string => `_name_${term}`;
export const repoMark = (repo: string): string => `_repo${hash('sha256', plainAddress(repo)).slice(0, 32)}`;
export const kindMark = (kind: StepKind): string => `_kind_${kind}`;
export const acceptedMark = (repo: string): string => `_accepted${repoMark(repo)}`;

function countTerms(text: string): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { term, parts } of wordsIn(text)) {
    counts.set(term, (counts.get(term) ?? 0) + 1);
    for (const part of parts) counts.set(part, (counts.get(part) ?? 0) + 1);
  }
  return counts;
}

function weighTerms(texts: TaskTexts): Map<string, number> {
  const weights = new Map<string, number>();
  let bytes = 0;
  for (const [field, weight] of Object.entries(FIELD_WEIGHTS) as [SearchedField, number][]) {
    for (const [term, count] of countTerms(texts[field])) {
      if (!weights.has(term)) bytes += Buffer.byteLength(term);
      if (bytes > MOST_TERM_BYTES) return weights;
      weights.set(term, (weights.get(term) ?? 0) + weight * Math.min(count, MOST_OCCURRENCES));
    }
  }
  return weights;
}

/** Nothing for a task that has no words. */
export function entryOf(texts: TaskTexts): Entry | undefined {
  const { seq, name, repo, isAccepted, kind } = texts;
  const weighed = weighTerms(texts);
  if (weighed.size === 0) return undefined;
  const marks = [eraMark('short', eraOf('short', seq)), eraMark('long', eraOf('long', seq))];
  if (repo !== undefined) marks.push(repoMark(repo), kindMark(kind), ...(isAccepted ? [acceptedMark(repo)] : []));
  let weights = '';
  for (const [term, weight] of weighed) if (weight > 1) weights += ` ${term}:${weight}`;
  return { terms: [...marks, ...[...countTerms(name).keys()].map(nameMark), ...weighed.keys()].join(' '), weights };
}

/** By term, above 0 and below 1. A term that the entry lacks is absent. */
export type Strengths = ReadonlyMap<string, number>;

/** Gives a function that finds how strongly an entry has each of `terms`, which are one at least. */
export function strengthsOf(terms: readonly string[]): (entry: Entry) => Strengths {
  const pattern = new RegExp(` (${terms.join('|')})(?::(\\d+))?(?= |$)`, 'g');
  return (entry) => {
    const strengths = new Map<string, number>();
    for (const [, term, weight = '1'] of (entry.terms + entry.weights).matchAll(pattern)) {
      strengths.set(term as string, Number(weight) / (Number(weight) + HALF_WEIGHT));
    }
    return strengths;
  };
}

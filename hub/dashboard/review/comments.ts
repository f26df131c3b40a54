// Comments on the lines of a diff, and the prompt that they become.
import type { DiffLine } from '../../../shared/client/patch.js';

const QUOTE_CHARS = 300;

export interface Place {
  path: string;
  /** Which version of the file `line` counts in: as it is, before all of the work, or before the last step. */
  side: 'new' | 'old' | 'previous';
  line: number;
  quote: string;
}

export interface LineComment extends Place {
  text: string;
}

const SIDE_TEXT: Record<Place['side'], string> = {
  new: 'new side',
  old: 'old side, removed',
  previous: 'old side, removed by the last step',
};

export function placeOf(path: string, { text, oldNumber, newNumber }: DiffLine, isOfLastStep: boolean): Place {
  // A cut must not leave half of a character.
  const quote = text.length > QUOTE_CHARS ? `${text.slice(0, QUOTE_CHARS).replace(/\p{Surrogate}$/u, '')}…` : text;
  if (newNumber !== undefined) return { path, side: 'new', line: newNumber, quote };
  return { path, side: isOfLastStep ? 'previous' : 'old', line: oldNumber ?? 0, quote };
}

/** It holds the quote, so that after a retry a comment is not shown under another line with the same number. */
export function keyOf({ path, side, line, quote }: Place): string {
  return JSON.stringify([path, side, line, quote]);
}

export function placeText({ path, side, line }: Place): string {
  return `${/[\r\n]/.test(path) ? JSON.stringify(path) : path}, line ${line} (${SIDE_TEXT[side]})`;
}

/** Those that say something, by file and line. */
export function inReadingOrder(comments: readonly LineComment[]): LineComment[] {
  return comments
    .filter(({ text }) => text.trim())
    .sort((first, second) => first.path.localeCompare(second.path) || first.line - second.line);
}

export function promptOf(general: string, comments: readonly LineComment[]): string {
  const parts = inReadingOrder(comments).map(
    (comment) => `${placeText(comment)}:\n> ${comment.quote.replaceAll('\r', '')}\n${comment.text.trim()}`,
  );
  const heading = parts.length > 0 ? 'Address these comments on lines of the diff.' : '';
  return [general.trim(), heading, ...parts].filter(Boolean).join('\n\n');
}

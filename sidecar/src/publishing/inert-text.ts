// Forges act on text: they notify whom it mentions, close what it "fixes", and skip CI when it asks.
import type { Masker } from '../output/masker.js';

const LINE_BREAK = /\r\n?|[\v\f\u0085\u2028\u2029]/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colours begin with one
const TERMINAL_CODE = /\u001b\[[0-?]{0,32}[@-~]/g;
/** A joiner stays between two characters outside ASCII, since emoji and several scripts need it. */
const UNSEEN = /(?![\n\t])(?!(?<=\P{ASCII})[\u200c\u200d]\P{ASCII})[\p{Cc}\p{Cf}]/gu;

/** Each matches the one ASCII character without which a forge sees plain text. */
const TRIGGERS = [
  // A mention, a co-author's address, or time spent on Gitea.
  /@/,
  // An issue or a pull request by its number, also behind Markdown's escapes.
  /#(?=[\d\\&])|!(?=\d)/,
  /(?<=gh)-(?=\d)/,
  /&(?=#|(?:commat|num|excl|sol);)/,
  // The same by its address.
  /(?<=\/(?:issues|pulls?|discussions|merge_requests))\/(?=[\d%./\\&])/,
  // Trailers. Some readers find them anywhere in a message.
  /(?<=(?:muster-[\w-]{1,32}|-by|skip-checks|on-behalf-of|release-as|breaking[ -]change)[ \t]{0,8}):/,
  // `[skip ci]` and its kin.
  /\[(?=[^\][]{0,32}(?:skip|no[\s_-]{0,4}ci)[^\][]{0,32}\])/,
  /(?<=\*no)_(?=ci\*)/,
  // A rebase would fold the commit into another.
  /(?<=^\s{0,8}(?:fixup|squash|amend))!/,
];
const TRIGGER = new RegExp(TRIGGERS.map(({ source }) => source).join('|'), 'gi');
const FULL_WIDTH_OFFSET = 0xfee0;

/** Masked, and with nothing that a reader cannot see. */
export function visible(text: string, masker: Masker): string {
  const shown = masker.mask(text).toWellFormed().replace(LINE_BREAK, '\n').replace(TERMINAL_CODE, '');
  // What was removed may have stood in the middle of a secret.
  return masker.mask(shown.replace(UNSEEN, ''));
}

/** For `visible` text. A look-alike can be read and noticed, where a zero-width space would spoil a copy unseen. */
export const inert = (text: string): string =>
  text.replace(TRIGGER, (sign) => String.fromCharCode(sign.charCodeAt(0) + FULL_WIDTH_OFFSET));

/** At most `length` characters, ending with a whole word where there is one in the second half. */
export function shortened(text: string, length: number): string {
  if (text.length <= length) return text;
  const lastSpace = text.slice(0, length).search(/\s\S*$/);
  const kept = text.slice(0, lastSpace > length / 2 ? lastSpace : length - 1);
  return `${kept.replace(/\p{Surrogate}$/u, '').trimEnd()}…`;
}

/** Its lines, broken at spaces so that they are at most `width` long where that can be done. */
export function wrapped(text: string, width: number): string[] {
  const tooLong = new RegExp(`(?=.{${width + 1}})(.{0,${width - 1}}\\S) +`, 'gy');
  return text.split('\n').flatMap((line) => line.trimEnd().replace(tooLong, '$1\n').split('\n'));
}

import { stripVTControlCharacters } from 'node:util';
import widthOf from 'fast-string-width';
import { firstFew } from '../../../shared/src/first-few.js';

/** Control characters but for tab and line feed, and the marks that reorder text on screen. */
const UNSAFE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Spells out what could command a terminal. The result of `JSON.stringify` keeps its meaning. */
export function printable(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

const plain = (text: string): string => stripVTControlCharacters(text).replaceAll('\r\n', '\n');

/** Text from a task or a hub, without its colours and safe to print. */
export function inert(text: string): string {
  return printable(plain(text));
}

/** The same as lines. */
export function safeLines(text: string): string[] {
  return printable(plain(text).trimEnd()).split('\n');
}

/** The same on one line. */
export function oneLine(text: string): string {
  return printable(text.replace(/[\t\n\r]+ */g, ' ').trim());
}

function graphemesOf(text: string): Iterable<Intl.SegmentData> {
  return new Intl.Segmenter().segment(text);
}

/** The first of `graphemes` that fit in `width` columns. */
function fitting(graphemes: Iterable<Intl.SegmentData>, width: number): string[] {
  const kept: string[] = [];
  let used = 0;
  for (const { segment } of graphemes) {
    used += widthOf(segment);
    if (used > width) break;
    kept.push(segment);
  }
  return kept;
}

/** Cuts `text` to `width` columns of a terminal, never within what shows as one character. */
export function shorten(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  return `${fitting(graphemesOf(text), width - 1).join('')}…`;
}

/** Below this width, all of it goes to the end of a text. */
const ROOM_FOR_A_START = 44;

/** The same, for a text whose end matters most. */
export function shortenKeepingEnd(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  const start = fitting(graphemesOf(text), width < ROOM_FOR_A_START ? 0 : width / 4).join('');
  const end = fitting([...graphemesOf(text)].reverse(), width - widthOf(start) - 1);
  return `${start}…${end.reverse().join('')}`;
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

const NAMES_SHOWN = 5;

export const someOf = (names: readonly string[]): string => firstFew(names, NAMES_SHOWN);

import { stripVTControlCharacters } from 'node:util';

/** Control characters but for tab and line feed, and the marks that reorder text on screen. */
const UNSAFE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Spells out what could command a terminal. The result of `JSON.stringify` keeps its meaning. */
export function printable(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Text from a task or a hub, as lines that are safe to print. */
export function safeLines(text: string): string[] {
  return printable(stripVTControlCharacters(text).replaceAll('\r\n', '\n').trimEnd()).split('\n');
}

/** The same on one line. */
export function oneLine(text: string): string {
  return printable(text.replace(/[\t\n\r]+ */g, ' ').trim());
}

const WIDE = /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60]/u;

/** The columns that `text` takes on a terminal, near enough. */
export function widthOf(text: string): number {
  let width = 0;
  for (const character of text) width += /\p{M}/u.test(character) ? 0 : WIDE.test(character) ? 2 : 1;
  return width;
}

export function shorten(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  let kept = '';
  let used = 0;
  for (const character of text) {
    used += widthOf(character);
    if (used >= width) break;
    kept += character;
  }
  return `${kept}…`;
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

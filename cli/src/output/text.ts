import { stripVTControlCharacters } from 'node:util';
import widthOf from 'fast-string-width';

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

/** Cuts `text` to `width` columns of a terminal, never within what shows as one character. */
export function shorten(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  let kept = '';
  let used = 0;
  for (const { segment } of new Intl.Segmenter().segment(text)) {
    used += widthOf(segment);
    if (used >= width) break;
    kept += segment;
  }
  return `${kept}…`;
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

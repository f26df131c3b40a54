import { paint, type Style } from '../output/terminal.js';
import { printable } from '../output/text.js';

const LINE_STYLES: Record<string, Style> = { '+': 'green', '-': 'red', '@': 'cyan', d: 'bold' };

/** For a terminal. Control characters are spelled out, so that none can hide a line. */
export function patchLines(patch: string): string[] {
  const lines = printable(patch.replace(/\n$/, '')).split('\n');
  return lines.map((line) => paint(LINE_STYLES[line.charAt(0)], line));
}

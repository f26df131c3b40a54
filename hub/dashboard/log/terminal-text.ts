// Reduces what a program wrote for a terminal to lines of text and colour codes.

const ESC = '\x1b';
const BELL = '\x07';
const COLOUR = new RegExp(String.raw`${ESC}\[[\d;]{0,64}m`, 'g');
const TO_FIRST_COLUMN = new RegExp(String.raw`${ESC}\[[01]?G`, 'g');
const OTHER_CONTROL = new RegExp(
  [
    String.raw`${ESC}\][^${BELL}${ESC}\n]{0,4096}(?:${BELL}|${ESC}\\)`,
    String.raw`${ESC}(?!\[[\d;]{0,64}m)(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]?|[ -/]{0,4}[0-~])?`,
    String.raw`[\0-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f]`,
  ].join('|'),
  'g',
);
const RESETS = [`${ESC}[0m`, `${ESC}[m`];
const CODES_CARRIED = 16;
const TAB_COLUMNS = 8;

export function withoutColours(text: string): string {
  return text.includes(ESC) ? text.replace(COLOUR, '') : text;
}

/** The colour codes that still apply at the end of `text`. */
export function coloursInForce(text: string): string {
  if (!text.includes(ESC)) return '';
  const lastReset = Math.max(0, ...RESETS.map((reset) => text.lastIndexOf(reset)));
  const codes = text.slice(lastReset).match(COLOUR) ?? [];
  return codes.slice(-CODES_CARRIED).join('');
}

function visible(text: string): string {
  return withoutColours(text.replace(OTHER_CONTROL, ''));
}

/** Drops what carriage returns have drawn over. The line may be unfinished, so its end is left as it is. */
export function lastDrawn(line: string): string {
  const draws = line.replace(TO_FIRST_COLUMN, '\r').split('\r');
  const last = draws.findLastIndex((draw) => visible(draw) !== '');
  if (draws.length === 1 || last < 0) return draws.join('');
  const after = last < draws.length - 1 ? `\r${draws.slice(last + 1).join('')}` : '';
  return coloursInForce(draws.slice(0, last).join('')) + draws[last] + after;
}

function expandTabs(line: string): string {
  let column = 0;
  return line.replace(/([^\t]*)(\t|$)/g, (_match: string, before: string, tab: string): string => {
    column += withoutColours(before).length;
    const padding = tab ? TAB_COLUMNS - (column % TAB_COLUMNS) : 0;
    column += padding;
    return before + ' '.repeat(padding);
  });
}

function eachLine(text: string, change: (line: string) => string): string {
  return text.split('\n').map(change).join('\n');
}

/** Leaves printable text, line feeds and colour codes. */
export function normalize(raw: string): string {
  let text = raw.replace(TO_FIRST_COLUMN, '\r').replaceAll('\r\n', '\n');
  if (text.includes('\r')) text = eachLine(text, lastDrawn).replaceAll('\r', '');
  text = text.replace(OTHER_CONTROL, '');
  return text.includes('\t') ? eachLine(text, expandTabs) : text;
}

/** The nearest place at or before `index` that splits neither an escape sequence nor a surrogate pair. */
export function safeCut(text: string, index: number): number {
  const near = Math.max(1, index - 68);
  const sequence = text.slice(near, index).lastIndexOf(ESC);
  if (sequence >= 0) return near + sequence;
  return (text.codePointAt(index - 1) ?? 0) > 0xffff ? index - 1 : index;
}

/** What a terminal would show, without its colours. */
export function plainText(text: string): string {
  return withoutColours(normalize(text));
}

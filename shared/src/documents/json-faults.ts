import { type ParseErrorCode, printParseErrorCode } from 'jsonc-parser';

const BAD_CHARACTER = 'a text holds a raw tab or a lone backslash; write them as \\t and \\\\';

const WITHIN_A_VALUE: Partial<Record<ReturnType<typeof printParseErrorCode>, string>> = {
  UnexpectedEndOfString: 'a text has no closing quote; write a line break in it as \\n',
  InvalidCharacter: BAD_CHARACTER,
  InvalidEscapeCharacter: BAD_CHARACTER,
  InvalidUnicode: BAD_CHARACTER,
  UnexpectedEndOfNumber: 'a number needs a digit after its point or its "e"',
};

const HINTS: [RegExp, string][] = [
  [/^[/#]/, 'JSON has no comments'],
  [/^\p{L}/u, 'text needs double quotes'],
  [/^['‘’“”]/, 'JSON needs straight double quotes'],
];

function hintFor(found: string, before: string): string | undefined {
  if (/[\]}]/.test(found) && before.trimEnd().endsWith(',')) return 'JSON allows no comma before it';
  return HINTS.find(([pattern]) => pattern.test(found))?.[1];
}

/** Words for the parser's error `code` at `offset`, where `wanted` should have come. */
export function describeJsonFault(code: ParseErrorCode, text: string, offset: number, wanted: string): string {
  const withinValue = WITHIN_A_VALUE[printParseErrorCode(code)];
  if (withinValue) return withinValue;
  // The parser takes a stray character after one of these words as a part of the word.
  const [word] = /^(true|false|null)(?=[^\w \t\n,:"/[\]{}])/.exec(text.slice(offset)) ?? [];
  if (word) return describeJsonFault(code, text, offset + word.length, `a comma after ${word}`);
  const character = text.codePointAt(offset);
  if (character === undefined) return `expected ${wanted}, but the text ends`;
  const found = String.fromCodePoint(character);
  const shown = /[\s\p{C}]/u.test(found)
    ? `the invisible U+${character.toString(16).toUpperCase().padStart(4, '0')}`
    : found;
  const hint = hintFor(found, text.slice(0, offset));
  return `expected ${wanted}, but found ${shown}${hint ? ` (${hint})` : ''}`;
}

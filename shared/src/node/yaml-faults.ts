import type { YAMLError } from 'yaml';

const FAULTS: Partial<Record<YAMLError['code'], string>> = {
  DUPLICATE_KEY: 'this key is given twice',
  BLOCK_AS_IMPLICIT_KEY: 'this cannot be read; check the indentation, and put text that holds ": " in quotes',
  MULTILINE_IMPLICIT_KEY: 'this line is not "key: value"; the colon needs an ordinary space after it',
  NON_STRING_KEY: 'a key must be plain text; put a value that begins with { or [ in quotes',
};

/** The parser's complaint in words that name the fix. Parse with `prettyErrors: false`, or it quotes the file. */
export function describeYamlFault({ code, message, pos }: YAMLError, text: string): string {
  return text.startsWith('//', pos[0]) ? 'a comment begins with #, not //' : (FAULTS[code] ?? message);
}

import { basename } from 'node:path';
import { commandText } from '../../../shared/src/shell.js';
import type { Command } from '../../../shared/src/task-spec.js';
import { MASK, type Masker } from '../output/masker.js';

const SUMMARY_LENGTH = 200;
const LEADING_VARIABLES = /^\s*(?:[A-Za-z_]\w*=(?:'[^']*'|"[^"]*"|[^\s'";|&<>])*\s+)*/;
const FIRST_WORD = /^[({\s]*((?:'[^']*'|"[^"]*"|[^\s'";|&<>)])*)/;
const VALUE = String.raw`(?:'[^']*'?|"[^"]*"?|[^\s'"]+)`;
const SECRET_WORD = '(?:token|secret|passw(?:or)?d|key|credential)';
/** Secrets that are typed into a command, and so are in no variable. */
const TYPED_SECRETS = [
  new RegExp(String.raw`(${SECRET_WORD}\w*=|--[\w-]*${SECRET_WORD} +|\b(?:bearer|basic) +)${VALUE}`, 'gi'),
  /(:\/\/[^\s/:@]*:)[^\s/@]+(?=@)/g,
];

/** The command's first word, without leading `VAR=value`. */
export function programOf(command: Command): string {
  if (typeof command !== 'string') return command[0] ?? '';
  return FIRST_WORD.exec(command.replace(LEADING_VARIABLES, ''))?.[1]?.replace(/['"]/g, '') || 'sh';
}

export function toolName(command: Command, masker: Masker): string {
  return masker.mask(basename(programOf(command))).slice(0, SUMMARY_LENGTH);
}

/** The start of a command, safe to show. */
export function commandSummary(command: Command, masker: Masker): string {
  const masked = typeof command === 'string' ? masker.mask(command) : command.map((word) => masker.mask(word));
  let text = commandText(masked).slice(0, 4 * SUMMARY_LENGTH);
  for (const pattern of TYPED_SECRETS) text = text.replace(pattern, `$1${MASK}`);
  return text.replace(/\s+/g, ' ').trim().slice(0, SUMMARY_LENGTH);
}

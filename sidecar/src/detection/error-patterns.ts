import { stripVTControlCharacters } from 'node:util';
import type { FailureCode } from '../../../shared/src/failures.js';
import type { ErrorPattern } from '../settings/runner-settings.js';

/** A phrase wherever it stands, unless it is part of a longer name, a path or an option. */
const word = (source: string): string => String.raw`(?<![\w/-])(?:${source})(?![\w/-]|\.\w)`;

const ERROR_CUE = word('\\w*error|\\w*exception|err|fatal|failed|failure|panic');

/** A word that is an error after a word such as "error", or when it is all that the line says. */
const reported = (source: string): string =>
  String.raw`${ERROR_CUE}.{0,200}?${word(source)}|(?:^|[:\]] )\s*(?:${source})\s*(?:[.!]?\s*$|: (?!\d))`;
const status = (code: number): string =>
  String.raw`\b(?:http(?:/[\d.]+)?|status(?:[ _]?code)?|\w*error(?:[ _]code)?|code|response|responded with)["':=( ]{1,4}${code}(?![\w/-]|[.,:]\d)`;

function builtIn(code: FailureCode, ...sources: string[]): ErrorPattern {
  return { code, pattern: new RegExp(sources.join('|'), 'i') };
}

/** The first that matches decides, so "API error" comes last: the rest of its line often says more. */
const BUILT_IN: readonly ErrorPattern[] = [
  builtIn(
    'rate_limited',
    word('rate[ _-]?limit[ _-]?(?:(?:was |has been )?(?:exceeded|reached|hit)|error)'),
    word('(?:hit|exceeded|reached) (?:\\w+ ){0,3}rate[ -]limit|(?:are|were|been|being) rate[ -]limited'),
    reported('rate[ -]?limit(?:ed)?'),
    '^\\s*rate[ -]limited\\b',
  ),
  builtIn('rate_limited', status(429), word('429\\W{1,3}too many requests')),
  builtIn('rate_limited', word('quota (?:was |has been )?exceeded|exceeded (?:\\w+ ){0,2}quota|insufficient_quota')),
  builtIn('auth_failed', word('authentication(?: has)? failed|authentication[ _]?error')),
  builtIn('auth_failed', word('(?:invalid|incorrect)[ _](?:x-)?api[ _-]?key')),
  builtIn('auth_failed', reported('unauthori[sz]ed'), word('401\\W{1,3}unauthori[sz]ed')),
  builtIn('auth_failed', reported('forbidden'), word('403\\W{1,3}forbidden')),
  builtIn('model_unavailable', word('model (?:\\S+ )?(?:is )?not available')),
  builtIn('provider_error', word('connection (?:was )?(?:refused|reset)|(?:api)?connection ?error|ECONNREFUSED')),
  builtIn('provider_error', word('ECONNRESET')),
  builtIn('provider_error', reported('api ?error'), `(?:^|[:\\]] )\\s*${word('api ?error')}(?! handl)`),
];

/** Every built-in pattern needs one of these, which makes most lines quick to pass over. */
const KEYWORD = /rate|429|quota|auth|api|forbidden|model|conn/i;
/** A test that passed may have any error in its name. */
const PASSED_TEST = /^\s*(?:[✓✔√]|ok\b|(?:--- )?pass(?:ed)?\b|=== run\b)|\s(?:ok|passed)(?:\s+[[(].{0,20}[\])])?\s*$/i;

export interface ErrorMatch {
  code: FailureCode;
  line: string;
}

/** Whether any line of `text` could match; a flood of harmless output then need not be split into lines. */
export function mayHoldError(text: string, custom: readonly ErrorPattern[]): boolean {
  return custom.length > 0 || KEYWORD.test(text);
}

/** Matches one line of standard error against a runner's own patterns, then the built-in ones. */
export function matchError(rawLine: string, custom: readonly ErrorPattern[]): ErrorMatch | undefined {
  if (!mayHoldError(rawLine, custom)) return undefined;
  const line = stripVTControlCharacters(rawLine).trim();
  const matches = ({ pattern }: ErrorPattern): boolean => pattern.test(line);
  const found = custom.find(matches) ?? (PASSED_TEST.test(line) ? undefined : BUILT_IN.find(matches));
  return found && { code: found.code, line };
}

// A check or a setup command of several lines stops at its first failure, unless it says `set +e`.
import type { Command } from '../../../shared/src/task-spec.js';

const QUOTED_OR_COMMENT = /\\[\s\S]|'[^']*'|"(?:[^"\\]|\\[\s\S])*"|`[^`]*`|(?<!\S)#.*/g;
/** `set -e` lets these fail: any part of `a && b` but the last, and `! a`. */
const MAY_FAIL_UNSEEN = /&&|^! /;
/** No command can begin after a line that ends so. */
const GOES_ON =
  /(?:[&|({]|;;|\(\)|(?:^|[;&|({] *)(?:then|do|else|(?:for|case) [^;]*)|(?:\[\[|\(\()(?!.*(?:\]\]|\)\))).*)$/;
const TEST = /^(?:\[\[?|test|command -v|which|type|grep) /;
const GIVES_UP = /(?:^|[{;] *)(?:exit [1-9]|false\b)/;

/**
 * `[ -d x ] && rm -r x` and `bad && exit 1` ask a question, and have not failed when the answer is no. `test -f a &&
 * test -f b` has.
 */
function isQuestion(line: string): boolean {
  const parts = line.split('&&').map((part) => part.trim());
  const action = parts.pop() ?? '';
  return parts.length > 0 && (GIVES_UP.test(action) || (parts.every((part) => TEST.test(part)) && !TEST.test(action)));
}

/** Where the lines begin that follow one whose failure `set -e` may miss. After a here-document nothing is sure. */
function linesAfterUnseen(text: string): number[] {
  const blank = (found: string): string => (found.startsWith('#') || found === '\\\n' ? ' ' : '_').repeat(found.length);
  const [bare = ''] = text.replace(QUOTED_OR_COMMENT, blank).split('<<');
  const places: number[] = [];
  let command = '';
  for (const { 0: line, index } of bare.matchAll(/.*\n/g)) {
    command = `${command} ${line}`.trim();
    if (GOES_ON.test(command)) continue;
    if (MAY_FAIL_UNSEEN.test(command) && !isQuestion(command)) places.push(index + line.length);
    command = '';
  }
  return places;
}

/** The lines keep their numbers, for the shell's messages. */
export function stoppingAtFailure(command: Command): Command {
  if (typeof command !== 'string' || !command.trim().includes('\n')) return command;
  const cuts = [0, ...linesAfterUnseen(command)];
  // It repeats the last status as that of a plain command, which `set -e` does heed.
  return `set -e; ${cuts.map((from, index) => command.slice(from, cuts[index + 1])).join('(exit $?); ')}`;
}

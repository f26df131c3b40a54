// Whether a check lacks a program that it names itself. No change to the repository mends that. An agent can mend a
// missing `./script`, or a tool that `npm test` goes on to look for.
import { basename } from 'node:path';
import { commandText } from '../../../shared/src/shell.js';
import type { Command } from '../../../shared/src/task-spec.js';
import { programOf } from './command-text.js';
import type { CommandResult } from './command-types.js';
import { SHELL_FAULTS } from './missing-program.js';

/** Of the start of the output, and of its end. */
const SEARCHED_LENGTH = 4_096;
/** How dash, bash, `env` and their like name a program that they cannot start. */
const COMPLAINT =
  /(?<!\S)['‘]?([^\s:'‘’]+)['’]?: (?:(?:command )?not found|No such file or directory|Permission denied)$/gm;
const BEFORE_A_PROGRAM =
  /^(?:\w+=.*|-.*|\d+[smh]?|(?:.*\/)?(?:env|(?:ba)?sh)|exec|time|timeout|nice|nohup|xargs|if|then|else|do|[!{])$/;
/** Something else is tried in its place. */
const HAS_FALLBACK = /^[^;\n]*\|\| *(?! |exit|false|echo|\{)/;
const ONLY_IN_BASH = ['source', '[[', 'pushd', 'shopt', 'declare'];
const USE_BASH = 'Checks run in sh; for bash, write bash -c "…"';

const isOutside = (program: string): boolean => !program.includes('/') || /^[/~$]/.test(program);

function missingProgram(command: Command, { exitCode, failure, output }: CommandResult): string | undefined {
  if (typeof command !== 'string' && failure?.code === 'wake_failed') return [programOf(command)].find(isOutside);
  const searched = `${output.slice(0, SEARCHED_LENGTH)}\n${output.slice(-SEARCHED_LENGTH)}`;
  const named = [...searched.matchAll(COMPLAINT)].map(([, name = '']) => basename(name));
  const text = commandText(command).replace(/\b(\w+=)(?:"[^"$]*"|'[^']*')/g, '$1');
  const programs = text
    .split(/[;&|()`\n]/)
    .flatMap((part) => part.split(/[\s'"]+/).find((word) => word && !BEFORE_A_PROGRAM.test(word)) ?? []);
  const isNeeded = (program: string): boolean =>
    SHELL_FAULTS[exitCode ?? 0] !== undefined || !HAS_FALLBACK.test(text.slice(text.indexOf(program)));
  return programs.find((program) => named.includes(basename(program)) && isOutside(program) && isNeeded(program));
}

/** What kept the check from running as it was written, if anything did. It may have exited with 0 all the same. */
export function whyUnrunnable(command: Command, ran: CommandResult): string | undefined {
  if (/^\/bin\/sh: .*Illegal option -o pipefail/.test(ran.output)) return `sh has no "pipefail". ${USE_BASH}`;
  const program = missingProgram(command, ran);
  if (program === undefined) return undefined;
  const advice = ONLY_IN_BASH.includes(program)
    ? USE_BASH
    : 'Each check has a shell of its own, which lacks what setup exported or activated';
  return `"${program}" was not found, or is not executable. ${advice}`;
}

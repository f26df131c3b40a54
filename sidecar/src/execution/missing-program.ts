import { expandHome } from '../../../shared/src/node/paths.js';
import type { Command } from '../../../shared/src/task-spec.js';
import type { ProcessEnd } from '../process/types.js';
import { programOf } from './command-text.js';

/** A shell's words for "not executable" and "not found". Any program may exit with them too. */
export const SHELL_FAULTS: Record<number, string> = { 126: 'is not executable', 127: 'was not found' };

/** Some shells find a path that is not executable, so that is tested apart. */
const FIND_PROGRAM = 'case $1 in */*) test -f "$1" && test -x "$1";; *) command -v "$1";; esac';
const INERT = /'[^']*'|"(?:[^"`$\\]|\$(?!\())*"|&&|[<>]&/g;
/** With any of these, some part may run although the first program does not, or that is looked up elsewhere. */
const RUNS_MORE = /[;|&\n`(){}\\]|\bPATH=|^(?:\w+=\S*\s+)*\d*[<>]/;
/** Not a variable, a pattern or a comment. */
const PLAIN_PROGRAM = /^(?:~\/)?[^$*?[#~=!]+$/;

/** A command that exits with 0 if `program` can be started. It does not start it. */
export function lookUp(program: string): Command {
  return ['/bin/sh', '-c', FIND_PROGRAM, 'sh', program];
}

/**
 * Whether shell text that has exited did nothing at all, because its first program cannot be started. Only then is it
 * safe to run it again elsewhere. In doubt, it has begun. `ask` runs a command where this one ran.
 */
export async function neverBegan(
  command: Command,
  end: ProcessEnd,
  env: Record<string, string>,
  ask: (command: Command) => Promise<ProcessEnd>,
): Promise<boolean> {
  if (typeof command !== 'string' || end.stopped || !SHELL_FAULTS[end.code ?? 0]) return false;
  const program = programOf(command);
  if (RUNS_MORE.test(command.trim().replace(INERT, '')) || !PLAIN_PROGRAM.test(program)) return false;
  const { code, stopped } = await ask(lookUp(expandHome(program, env)));
  return code !== 0 && code !== null && !stopped;
}

import { basename } from 'node:path';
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
const RUNS_MORE = /[;|&`(){}\\]|\bPATH=|^(?:\w+=\S*\s+)*\d*[<>]/;
/** Not a variable or a pattern. */
const PLAIN_PROGRAM = /^(?:~\/)?[^$*?[~=!]+$/;

/** A comment or a second line may hold a lone quote, after which nothing here can tell what is quoted. */
const isOneChain = (text: string): boolean => !/[#\n]/.test(text) && !RUNS_MORE.test(text.replace(INERT, ''));

/** A command that exits with 0 if `program` can be started. It does not start it. */
export function lookUp(program: string): Command {
  return ['/bin/sh', '-c', FIND_PROGRAM, 'sh', program];
}

/**
 * Whether shell text that has exited did nothing at all, because its first program cannot be started. Only then is it
 * safe to run it again elsewhere. In doubt, it has begun. `said` is the end of its output, and `ask` runs a command
 * where it ran.
 */
export async function neverBegan(
  command: Command,
  end: ProcessEnd,
  said: string,
  env: Record<string, string>,
  ask: (command: Command) => Promise<ProcessEnd>,
): Promise<boolean> {
  if (typeof command !== 'string' || end.stopped || !SHELL_FAULTS[end.code ?? 0]) return false;
  const program = programOf(command);
  if (!isOneChain(command.trim()) || !PLAIN_PROGRAM.test(program)) return false;
  // The shell names what it could not start. A script that ran, and then removed itself, is missing too.
  if (!said.includes(basename(program))) return false;
  const { code, stopped } = await ask(lookUp(expandHome(program, env)));
  return code !== 0 && code !== null && !stopped;
}

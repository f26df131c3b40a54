import type { RunnerSettings } from '../../settings/runner-settings.js';
import type { Program } from './preset.js';

const PLAIN_PATH = /^[\w@%+:,./-]+$/;

/** The CLI with `args`. A runner's `command` takes the program's place, and `args` never become shell text. */
export function commandLine(
  preset: Program,
  { command = preset.program }: RunnerSettings,
  args: readonly string[],
): string[] {
  if (Array.isArray(command)) return [...command, ...args];
  return PLAIN_PATH.test(command)
    ? [command, ...args]
    : ['sh', '-c', `${command.trim()} "$@"`, preset.program, ...args];
}

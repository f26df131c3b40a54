import { Command, CommanderError } from 'commander';
import { VERSION } from '../../shared/src/node/version.js';
import { messageOf } from '../../shared/src/problem.js';
import { COMMANDS } from './command-table.js';
import { EXIT, UsageError } from './exit-status.js';
import { note } from './output/terminal.js';

const FIRST_STEPS = `
From a prompt to main:
  muster dev --land main                    # in a terminal of its own
  muster init                               # in a clone of your repository
  muster run "Fix the failing date test"
  muster review`;

/** Lets `muster --hub URL ls` mean what `muster ls --hub URL` does. */
function withCommandFirst(args: string[]): string[] {
  let index = 0;
  while (/^--(hub|token|token-file|tls-ca)(=|$)/.test(args[index] ?? '')) index += args[index]?.includes('=') ? 1 : 2;
  const words = args[index] === 'token' || args[index] === 'queue' ? 2 : 1;
  return [...args.slice(index, index + words), ...args.slice(0, index), ...args.slice(index + words)];
}

/** Only the command that was asked for is loaded, so that a sidecar never holds the hub's code. */
async function buildProgram([first, second]: string[]): Promise<Command> {
  const program = new Command('muster')
    .description('Run coding agents and commands unattended on your own machines.')
    .version(VERSION)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: (text) => note(text.replace(/^error: /, '')) })
    .commandsGroup('Help:')
    .helpCommand('help [command]', "Show a command's flags, with examples")
    .addHelpText('after', FIRST_STEPS);
  const wanted = first === 'help' ? second : first;
  for (const { name, group, summary, load } of COMMANDS) {
    const command = program.command(name).helpGroup(`${group}:`).summary(summary).description(`${summary}.`);
    if (name === wanted) (await load()).define(command);
  }
  return program;
}

export async function runProgram(given: string[]): Promise<void> {
  const args = withCommandFirst(given);
  try {
    await (await buildProgram(args)).parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage;
      return;
    }
    note(messageOf(error));
    if (process.env.MUSTER_DEBUG) console.error(error);
    const status = error instanceof UsageError ? EXIT.usage : EXIT.failed;
    // A daemon that failed to start may have left something open.
    process.stdout.write('', () => process.stderr.write('', () => process.exit(status)));
  }
}

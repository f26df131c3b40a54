// How a `command` runner gets its prompt, by its setting `prompt_as`.
import { LIMITS } from '../../../shared/src/limits.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { CommandRequest } from '../execution/command-types.js';
import type { Executor } from '../execution/executor.js';
import type { RunnerSettings } from '../settings/runner-settings.js';

const PROMPT_FILE = 'prompt.txt';

export interface Prompt {
  /** As the task has it. */
  asked: string;
  /** With what Muster has added, such as the output of checks. */
  whole: string;
}

function asArgument({ asked, whole }: Prompt, { name, command, args }: RunnerSettings): string {
  const advice = `The runner "${name}" takes its prompt as one argument; "prompt_as: file" has no such limit.`;
  if (asked.includes('\0')) throw new AttemptFailure('invalid_task', `The prompt holds a NUL character. ${advice}`);
  const endsOptions = Array.isArray(command) && (args.at(-1) ?? command.at(-1)) === '--';
  // Without the space, a submitter could give the program any option.
  const lead = whole.startsWith('-') && !endsOptions ? ' ' : '';
  // A check may print a NUL, which is no reason to give up the work.
  const argument = lead + whole.replaceAll('\0', '\uFFFD');
  const bytes = Buffer.byteLength(argument);
  if (bytes <= LIMITS.argumentBytes) return argument;
  const subject = whole === asked ? 'The prompt' : "With Muster's notes and the output of checks, the prompt";
  const fault = `${subject} has ${bytes} bytes, which is past the limit of ${LIMITS.argumentBytes}.`;
  throw new AttemptFailure('prompt_too_long', `${fault} ${advice}`);
}

/** Only one of the two is set, since some programs join their standard input to their argument. */
export function handPrompt(
  prompt: Prompt,
  settings: RunnerSettings,
  executor: Executor,
): Pick<CommandRequest, 'input' | 'lastArgument'> {
  if (settings.prompt_as === 'stdin') return { input: prompt.whole };
  if (settings.prompt_as === 'argument') return { lastArgument: asArgument(prompt, settings) };
  executor.folder.make();
  return { lastArgument: executor.hand(PROMPT_FILE, prompt.whole) };
}

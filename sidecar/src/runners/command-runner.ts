import { lstatSync, type Stats } from 'node:fs';
import { formatBytes } from '../../../shared/src/limits.js';
import { decodeText } from '../../../shared/src/node/text-file.js';
import { shellQuote } from '../../../shared/src/shell.js';
import type { Command } from '../../../shared/src/task-spec.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { LARGEST_DATA_BYTES } from '../attempt/data-limits.js';
import { POLICIES } from '../detection/policy.js';
import { removeTree } from '../execution/clean-up.js';
import type { CommandRequest } from '../execution/command-types.js';
import type { Executor } from '../execution/executor.js';
import { type Pinned, readAtOnce, whilePinned } from '../sandbox/fence.js';
import { commandSetting, type RunnerSettings } from '../settings/runner-settings.js';
import { answerWarning, COST_IN_ANSWER, emptyOutputWarning, isEmpty, readAnswer } from './answer.js';
import { parseBounded, TooManyValues } from './bounded-json.js';
import { handPrompt } from './hand-prompt.js';
import type { Abilities, Runner, RunRequest, RunResult } from './runner.js';

const LARGEST_RESULT_FILE_BYTES = 32 * 1024 * 1024;
const SOURCE = 'MUSTER_RESULT_FILE';

function readResultFile(file: Pinned): Partial<RunResult> | undefined {
  const { stats } = file;
  if (!stats.isFile() || stats.size > LARGEST_RESULT_FILE_BYTES) {
    return { warnings: [answerWarning(SOURCE, `is not a file of at most ${formatBytes(LARGEST_RESULT_FILE_BYTES)}`)] };
  }
  try {
    return stats.size === 0 ? undefined : readAnswer(parseBounded(decodeText(readAtOnce(file), SOURCE)), SOURCE);
  } catch (error) {
    if (error instanceof TooManyValues) {
      return { warnings: [answerWarning(SOURCE, `has more values than fit in ${formatBytes(LARGEST_DATA_BYTES)}`)] };
    }
    // The parser's message quotes a piece of the file, which may be half of a secret.
    return { warnings: [answerWarning(SOURCE, 'cannot be read as JSON')] };
  }
}

/** Reads and removes the result file, so that a later iteration does not find this one's. */
export async function takeResultFile({ resultFile, fence }: Executor): Promise<Partial<RunResult> | undefined> {
  const refuse = (fault: string): Partial<RunResult> => ({ warnings: [answerWarning(SOURCE, fault)] });
  let stats: Stats | undefined;
  try {
    stats = lstatSync(resultFile, { throwIfNoEntry: false });
  } catch {
    return refuse('cannot be read');
  }
  if (!stats) return undefined;
  const isLink = fence && stats.isSymbolicLink();
  const answer = isLink ? refuse('is a link, and not a file') : whilePinned(resultFile, fence, readResultFile);
  await removeTree(resultFile);
  return answer;
}

const COMMAND: Abilities = {
  takesPrompts: true,
  readsOnlyPrompt: false,
  takesTools: false,
  editsFolder: false,
  isInProcess: false,
  hasCircuit: true,
  policy: POLICIES.default,
  costAdvice: COST_IN_ANSWER,
};

async function runProcess(
  executor: Executor,
  what: Pick<CommandRequest, 'command' | 'errorPatterns' | 'setting' | 'input' | 'lastArgument'>,
  { task, folder, policy, onGiveWay }: RunRequest,
): Promise<RunResult> {
  // Nothing tells when such a command is between two steps, so it gets the whole wait.
  const onStart = (stop: () => void): void => onGiveWay?.((isOverdue) => isOverdue && stop());
  const ran = await executor.run({ kind: 'runner', ...what, folder, task, policy, onStart });
  const answer = await takeResultFile(executor);
  const run: RunResult = {
    output: ran.output,
    truncated: ran.truncated && answer?.output === undefined,
    exitCode: ran.exitCode,
    failure: ran.failure,
    ...(ran.stopped && { gaveWay: true }),
    ...answer,
  };
  if (answer?.output !== undefined) ran.execution.output_len = Buffer.byteLength(answer.output);
  if (policy.expectOutput && !ran.stopped && isEmpty(run)) {
    ran.execution.outcome = 'empty';
    run.warnings = [...(run.warnings ?? []), emptyOutputWarning()];
  }
  return run;
}

/** Runs a command from the sidecar's settings. No part of a task reaches its command line, unless `prompt_as` says so. */
export function commandRunner(command: Command, settings: RunnerSettings): Runner {
  const { args, error_patterns: errorPatterns } = settings;
  const whole =
    typeof command === 'string' ? [command.trimEnd(), ...args.map(shellQuote)].join(' ') : [...command, ...args];
  const what = { command: whole, errorPatterns, setting: commandSetting(settings) };
  return {
    abilities: COMMAND,
    async run(request, attempt, executor): Promise<RunResult> {
      const prompt = { asked: attempt.assignment.task.prompt ?? '', whole: request.task.prompt };
      return runProcess(executor, { ...what, ...handPrompt(prompt, settings, executor) }, request);
    },
  };
}

/** Runs the task's own `command`. Its standard input is data, and its failures are the task's. */
export function shellRunner({ error_patterns: errorPatterns }: RunnerSettings): Runner {
  return {
    abilities: { ...COMMAND, takesPrompts: false, hasCircuit: false, policy: POLICIES.off },
    async run(request, _attempt, executor): Promise<RunResult> {
      const { command, prompt: input } = request.task;
      if (command === undefined) throw new AttemptFailure('invalid_task', 'The shell runner needs a "command".');
      return runProcess(executor, { command, input, errorPatterns }, request);
    },
  };
}

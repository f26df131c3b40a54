import { readFileSync, rmSync, statSync } from 'node:fs';
import { formatBytes } from '../../../shared/src/limits.js';
import { decodeText } from '../../../shared/src/node/text-file.js';
import { shellQuote } from '../../../shared/src/shell.js';
import type { Command } from '../../../shared/src/task-spec.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Job } from '../execution/job.js';
import { RESULT_FILE, runCommand } from '../execution/run-command.js';
import { answerWarning, emptyOutputWarning, isEmpty, readAnswer } from './answer.js';
import type { Runner, RunRequest, RunResult } from './runner.js';

const LARGEST_RESULT_FILE_BYTES = 32 * 1024 * 1024;
const SOURCE = 'MUSTER_RESULT_FILE';

/** Reads and removes the result file, so that a later iteration does not find this one's. */
function takeResultFile(path: string): Partial<RunResult> | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return undefined;
  try {
    if (!stats.isFile() || stats.size > LARGEST_RESULT_FILE_BYTES) {
      return {
        warnings: [answerWarning(SOURCE, `is not a file of at most ${formatBytes(LARGEST_RESULT_FILE_BYTES)}`)],
      };
    }
    return stats.size === 0 ? undefined : readAnswer(JSON.parse(decodeText(readFileSync(path), SOURCE)), SOURCE);
  } catch {
    // The parser's message quotes a piece of the file, which may be half of a secret.
    return { warnings: [answerWarning(SOURCE, 'cannot be read as JSON')] };
  } finally {
    rmSync(path, { force: true, recursive: true });
  }
}

async function runProcess(job: Job, command: Command, { prompt, folder, iteration }: RunRequest): Promise<RunResult> {
  const ran = await runCommand(job, { kind: 'runner', command, folder, iteration, input: prompt });
  const answer = takeResultFile(job.files.path(RESULT_FILE));
  const run: RunResult = {
    output: ran.output,
    truncated: ran.truncated && answer?.output === undefined,
    exitCode: ran.exitCode,
    failure: ran.failure,
    ...answer,
  };
  if (answer?.output !== undefined) ran.execution.output_len = Buffer.byteLength(answer.output);
  if (job.policy.expectOutput && !ran.stopped && isEmpty(run)) {
    ran.execution.outcome = 'empty';
    run.warnings = [...(run.warnings ?? []), emptyOutputWarning()];
  }
  return run;
}

/** Runs a command from the sidecar's settings. No part of a task reaches its command line. */
export function commandRunner(command: Command, args: readonly string[]): Runner {
  const whole =
    typeof command === 'string' ? [command.trimEnd(), ...args.map(shellQuote)].join(' ') : [...command, ...args];
  return { run: (job, request) => runProcess(job, whole, request) };
}

/** Runs the task's own `command`. */
export const shellRunner: Runner = {
  async run(job: Job, request: RunRequest): Promise<RunResult> {
    if (job.task.command === undefined) throw new AttemptFailure('invalid_task', 'The shell runner needs a "command".');
    return runProcess(job, job.task.command, request);
  },
};

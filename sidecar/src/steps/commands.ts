import type { CheckResult } from '../../../shared/src/result.js';
import { commandText } from '../../../shared/src/shell.js';
import type { Command } from '../../../shared/src/task-spec.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Job } from '../execution/job.js';
import { runCommand } from '../execution/run-command.js';
import { lastBytes } from '../output/text-tail.js';

/** The log has all of a command's output. */
const CHECK_OUTPUT_BYTES = 32 * 1024;
const SETUP_OUTPUT_BYTES = 2_000;

async function runShown(
  job: Job,
  kind: 'setup' | 'check',
  command: Command,
  folder: string,
  iteration: number,
): Promise<CheckResult> {
  job.signal.throwIfAborted();
  const text = commandText(command);
  job.say(`${kind === 'setup' ? 'Setup' : 'Check'}: ${text}`);
  const { exitCode, output, failure } = await runCommand(job, { kind, command, folder, iteration });
  job.signal.throwIfAborted();
  const said = output || (exitCode === null ? (failure?.message ?? '') : '');
  return { command: text, passed: !failure, exit_code: exitCode, output: lastBytes(said, CHECK_OUTPUT_BYTES) };
}

/** The runner's `setup`, then the task's. The first that fails ends the attempt. */
export async function runSetup(job: Job, folder: string): Promise<void> {
  const commands = [...job.settings.setup, ...(job.task.setup ?? [])];
  if (commands.length === 0) return;
  await job.phase('setup', async () => {
    for (const command of commands) {
      const { command: text, passed, exit_code, output } = await runShown(job, 'setup', command, folder, 1);
      if (passed) continue;
      const how = exit_code === null ? 'failed' : `exited with ${exit_code}`;
      const message = `The setup command "${text}" ${how}.\n${lastBytes(output, SETUP_OUTPUT_BYTES)}`;
      throw new AttemptFailure('setup_failed', message.trim());
    }
  });
}

/** All of the runner's `verify` and the task's, also after one has failed. Undefined when there are none. */
export async function runChecks(job: Job, folder: string, iteration: number): Promise<CheckResult[] | undefined> {
  const commands = [...job.settings.verify, ...(job.task.verify ?? [])];
  if (commands.length === 0) return undefined;
  const runAll = async (): Promise<CheckResult[]> => {
    const checks: CheckResult[] = [];
    for (const command of commands) checks.push(await runShown(job, 'check', command, folder, iteration));
    job.say(`${checks.filter(({ passed }) => passed).length} of ${checks.length} checks passed.`);
    return checks;
  };
  return job.phase('verify', runAll, iteration);
}

import type { CheckResult } from '../../../shared/src/result.js';
import { commandText } from '../../../shared/src/shell.js';
import type { Command } from '../../../shared/src/task-spec.js';
import type { Attempt } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { CommandRequest } from '../execution/command-types.js';
import type { Executor } from '../execution/executor.js';
import { lastBytes } from '../output/text-tail.js';

/** The log has all of a command's output. */
const CHECK_OUTPUT_BYTES = 32 * 1024;
const SETUP_OUTPUT_BYTES = 2_000;

type Place = Pick<CommandRequest, 'folder' | 'task'>;

async function runShown(
  { signal, logbook }: Attempt,
  executor: Executor,
  request: CommandRequest,
): Promise<CheckResult> {
  signal.throwIfAborted();
  const text = commandText(request.command);
  logbook.say(`${request.kind === 'setup' ? 'Setup' : 'Check'}: ${text}`);
  const { exitCode, output, failure } = await executor.run(request);
  signal.throwIfAborted();
  const said = output || (exitCode === null ? (failure?.message ?? '') : '');
  return { command: text, passed: !failure, exit_code: exitCode, output: lastBytes(said, CHECK_OUTPUT_BYTES) };
}

/** The first command that fails ends the attempt. */
export async function runSetup(
  attempt: Attempt,
  executor: Executor,
  commands: readonly Command[],
  place: Place,
): Promise<void> {
  for (const command of commands) {
    const ran = await runShown(attempt, executor, { kind: 'setup', command, ...place });
    if (ran.passed) continue;
    const how = ran.exit_code === null ? 'failed' : `exited with ${ran.exit_code}`;
    const message = `The setup command "${ran.command}" ${how}.\n${lastBytes(ran.output, SETUP_OUTPUT_BYTES)}`;
    throw new AttemptFailure('setup_failed', message.trim());
  }
}

/** Runs all of them, also after one has failed. */
export async function runChecks(
  attempt: Attempt,
  executor: Executor,
  commands: readonly Command[],
  place: Place,
): Promise<CheckResult[]> {
  const checks: CheckResult[] = [];
  for (const command of commands) checks.push(await runShown(attempt, executor, { kind: 'check', command, ...place }));
  attempt.logbook.say(`${checks.filter(({ passed }) => passed).length} of ${checks.length} checks passed.`);
  return checks;
}

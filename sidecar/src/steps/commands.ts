import type { CheckResult, CheckVerdict } from '../../../shared/src/result.js';
import { commandText } from '../../../shared/src/shell.js';
import type { Command } from '../../../shared/src/task-spec.js';
import type { Attempt } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { CommandRequest, CommandResult } from '../execution/command-types.js';
import type { Executor } from '../execution/executor.js';
import { whyUnrunnable } from '../execution/unrunnable-check.js';
import { lastBytes } from '../output/text-tail.js';

/** The log has all of a command's output. */
const CHECK_OUTPUT_BYTES = 32 * 1024;
const SETUP_OUTPUT_BYTES = 2_000;
const NAME_LENGTH = 200;

export type Place = Pick<CommandRequest, 'folder' | 'task'>;

/** A check's verdict, with what a message needs to explain it. */
export interface Checked extends CheckResult {
  verdict: CheckVerdict;
  /** What kept it from running, or the paths that a guard found at fault. */
  cause?: string;
}

/** A command on one line, for a message. `text` is masked, since half of a secret would not be recognised. */
export function shortName(text: string): string {
  const line = text.trim().replace(/(?<!\s)\s*\n\s*/g, '; ');
  return line.length > NAME_LENGTH ? `${line.slice(0, NAME_LENGTH).toWellFormed()}…` : line;
}

async function runShown(
  { signal, logbook }: Attempt,
  executor: Executor,
  request: CommandRequest,
): Promise<CommandResult> {
  signal.throwIfAborted();
  const text = logbook.masker.mask(commandText(request.command));
  logbook.say(`${request.kind === 'setup' ? 'Setup' : 'Check'}: ${text}`);
  const ran = await logbook.during(shortName(text), () => executor.run(request));
  return { ...ran, output: ran.output || (ran.exitCode === null ? (ran.failure?.message ?? '') : '') };
}

/** One that fails ends the attempt. */
export async function runSetupCommand(
  attempt: Attempt,
  executor: Executor,
  command: Command,
  place: Place,
): Promise<void> {
  const { failure, exitCode, output } = await runShown(attempt, executor, { kind: 'setup', command, ...place });
  attempt.signal.throwIfAborted();
  if (!failure) return;
  const how = exitCode === null ? 'failed' : `exited with ${exitCode}`;
  const message = `The setup command "${commandText(command)}" ${how}.\n${lastBytes(output, SETUP_OUTPUT_BYTES)}`;
  throw new AttemptFailure('setup_failed', message.trim());
}

function verdictOn(ran: CommandResult, command: Command): Pick<Checked, 'verdict' | 'cause'> {
  // A test runner that is told to stop may exit with 0.
  if (ran.stopped) return { verdict: 'cut_off' };
  const cause = whyUnrunnable(command, ran);
  if (!ran.failure) return { verdict: 'passed', cause };
  return { verdict: cause ? 'cannot_run' : 'failed', cause };
}

export async function runCheck(attempt: Attempt, executor: Executor, command: Command, place: Place): Promise<Checked> {
  const ran = await runShown(attempt, executor, { kind: 'check', command, ...place });
  const judged = verdictOn(ran, command);
  return {
    command: attempt.logbook.masker.mask(commandText(command)),
    passed: judged.verdict === 'passed',
    exit_code: ran.stopped ? null : ran.exitCode,
    output: lastBytes(ran.output, CHECK_OUTPUT_BYTES),
    duration_ms: ran.execution.runtime_ms,
    ...judged,
  };
}

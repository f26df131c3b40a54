import { DEFAULT_RUNNER } from '../../../shared/src/statuses.js';
import { needsCommands } from '../../../shared/src/task-fields.js';
import type { Assignment } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Host } from '../execution/host.js';
import type { ConfiguredRunner } from '../runners/runner.js';
import { sharedFolder } from './working-folder.js';

export interface Offering {
  runners: ReadonlyMap<string, ConfiguredRunner>;
  allowCommands: boolean;
}

function missingRunner(name: string, sidecar: string): AttemptFailure {
  if (name !== DEFAULT_RUNNER) {
    return new AttemptFailure('wake_failed', `${sidecar} has no runner "${name}". Add it under "runners" there.`);
  }
  return new AttemptFailure(
    'no_wake_command',
    `The task names no runner, and ${sidecar} has no wake_command. Set "wake_command" there, or give the task a "runner" or a "command".`,
  );
}

/** Returns the runner for an assignment, or throws if this sidecar cannot or may not take it. */
export function admit(
  { runner: name, task }: Assignment,
  { runners, allowCommands }: Offering,
  host: Pick<Host, 'name' | 'startFolder'>,
): ConfiguredRunner {
  if (!allowCommands && needsCommands(task)) {
    throw new AttemptFailure(
      'invalid_task',
      `The task could run any command, and ${host.name} does not allow that. Set "allow_commands: true" there.`,
    );
  }
  const runner = runners.get(name);
  if (!runner) throw missingRunner(name, host.name);
  const mayReadMachine = allowCommands || runner.settings.allow_artifacts;
  if (task.artifacts?.length && !mayReadMachine && sharedFolder(task, runner, host.startFolder) !== undefined) {
    throw new AttemptFailure(
      'invalid_task',
      `The task asks for artifacts from a folder that is not its own, and ${host.name} does not allow that. Give the task a "workspace", or set "runners.${name}.allow_artifacts: true" there.`,
    );
  }
  return runner;
}

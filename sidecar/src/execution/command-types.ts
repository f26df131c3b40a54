import type { Execution, ReportedFailure } from '../../../shared/src/result.js';
import type { Command } from '../../../shared/src/task-spec.js';
import type { Policy } from '../detection/policy.js';
import type { OpenInput } from '../process/types.js';
import type { RunnerTask } from '../settings/runner-function.js';
import type { ErrorPattern } from '../settings/runner-settings.js';

/** What a reader may do to the run that it reads. */
export interface RunControl {
  /** While held, as during a tool call, silence is not a stall. */
  holdSilence(held: boolean): void;
  /** Stops the process unless it has exited. Its grace is 2s at most. */
  stop(): void;
}

/** Gets whole lines, not masked. A line of more than 16 Mi characters is cut short. */
export interface OutputReader {
  stdout(line: string): void;
  stderr?(line: string): void;
}

export interface CommandRequest {
  /** The `output` of a check or of setup holds both streams. */
  kind: 'runner' | 'check' | 'setup';
  command: Command;
  /** Follows the command's own arguments. Shell text has it as `$1`. No summary or message shows it. */
  lastArgument?: string;
  folder: string;
  /** The process finds it in `MUSTER_TASK_FILE`. */
  task: RunnerTask;
  input?: string;
  /** In place of `input`. It is called once the process has been started, and before any output is read. */
  converse?(input: OpenInput): void;
  /** Laid over the task's environment, for this command alone. */
  env?: Record<string, string>;
  /** Standard error is not logged, since the reader tells what matters of it. */
  hidesStderr?: boolean;
  /** Early failure detection is off without it. */
  policy?: Policy;
  errorPatterns?: readonly ErrorPattern[];
  /** The sidecar's setting that the command comes from, to name when its program is missing. */
  setting?: string;
  /** Receives the function that stops it, with the whole of its grace. */
  onStart?(stop: () => void): void;
  /** With a reader, standard output is neither logged nor kept, and no error pattern is matched. */
  read?(control: RunControl): OutputReader;
}

export interface CommandResult {
  exitCode: number | null;
  /** The last 1 MiB, masked. */
  output: string;
  truncated: boolean;
  /** The end of standard error, masked. */
  stderr: string;
  /** It did not start, was stopped by early failure detection, or exited by itself with anything but 0. */
  failure?: ReportedFailure;
  /** Its caller, its reader or the attempt's signal stopped it, which is no failure in itself. */
  stopped: boolean;
  /** Already in the logbook. A caller that knows better corrects its `outcome` and `output_len`. */
  execution: Execution;
}

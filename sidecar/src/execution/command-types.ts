import type { Timer } from '../../../shared/src/clock.js';
import type { Execution, ReportedFailure } from '../../../shared/src/result.js';
import type { Command } from '../../../shared/src/task-spec.js';

/** What a reader may do to the run that it reads. */
export interface RunControl {
  /** While held, as during a tool call, silence is not a stall. */
  holdSilence(held: boolean): void;
  /** Stops the process after `ms` unless it has exited by then. Its grace is 2s at most. */
  stopAfter(ms: number): Timer;
}

/** Gets whole lines, not masked. A line of more than 16 Mi characters is cut short. */
export interface OutputReader {
  stdout(line: string): void;
  stderr?(line: string): void;
}

export interface CommandRequest {
  /** Only a `runner` is under the job's policy. The `output` of the others holds both streams. */
  kind: 'runner' | 'check' | 'setup';
  command: Command;
  folder: string;
  iteration: number;
  input?: string;
  /** Added to the job's environment. */
  env?: Record<string, string>;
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
  /** The reader or the job's signal stopped it, which is no failure in itself. */
  stopped: boolean;
  /** Already in the job's record. A caller that knows better corrects its `outcome` and `output_len`. */
  execution: Execution;
}

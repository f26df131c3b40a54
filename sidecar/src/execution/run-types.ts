import type { ReportedFailure, Usage, Warning } from '../../../shared/src/result.js';

/** One run of a runner. It is stopped through `job.signal`, and logs through `job.log`. */
export interface RunRequest {
  prompt: string;
  folder: string;
  iteration: number;
  /** The session to resume, for a runner that has sessions. */
  session?: string;
  /** The JSON Schema to hand to the CLI, for a runner that takes one. */
  schema?: Record<string, unknown>;
  /** What is left of the task's cost limit. */
  budgetUsd?: number;
  /** Receives what this run has used so far. */
  onUsage?(usage: Usage): void;
}

/** A run that `job.signal` stopped returns what it had; the attempt then sets the outcome. */
export interface RunResult {
  output: string;
  truncated?: boolean;
  exitCode?: number | null;
  data?: unknown;
  /** Of this run alone. */
  usage?: Usage;
  sessionId?: string;
  failure?: ReportedFailure;
  warnings?: Warning[];
  /** The CLI ended at its own turn or cost limit; this says which. */
  limitReached?: string;
}

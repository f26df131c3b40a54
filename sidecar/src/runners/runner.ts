import type { JobRunner } from '../execution/job.js';
import type { Processes } from '../process/types.js';
import type { RunnerSettings } from '../settings/runner-settings.js';

export type { RunRequest, RunResult } from '../execution/run-types.js';

export interface ProbeContext {
  processes: Processes;
  /** The environment that the runner's processes get. */
  env: Record<string, string>;
  /** Aborts when the probe's time is up. */
  signal: AbortSignal;
}

export interface ProbeResult {
  ok: boolean;
  /** Why the runner is unavailable, or what was found. */
  message: string;
  fix?: string;
}

export interface Runner extends JobRunner {
  /** Variables of the sidecar that its processes get without `pass_env`. A closing `*` makes a prefix. */
  readonly variables?: readonly string[];
  /** A check that costs nothing. A `probe` in the runner's settings takes its place. */
  probe?(context: ProbeContext): Promise<ProbeResult>;
  /** One tiny real request, to prove the login and the model. */
  probeModel?(context: ProbeContext): Promise<ProbeResult>;
}

export interface ConfiguredRunner {
  settings: RunnerSettings;
  runner: Runner;
  /** The clean environment of its processes, without a task's own variables. */
  env: Record<string, string>;
}

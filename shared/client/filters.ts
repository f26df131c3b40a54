import type { TaskStatus } from '../src/statuses.js';

export interface TaskFilter {
  status?: TaskStatus | readonly TaskStatus[];
  runner?: string;
  agent?: string;
  batch_id?: string;
  failure_code?: string;
  /** As `name:value`; all must match. */
  label?: string | readonly string[];
  /** Text in the name, prompt or command, in any case. */
  q?: string;
  /** The whole name. */
  name?: string;
  /** A part of the id. */
  id?: string;
  /** Whether it needs a person. */
  attention?: boolean;
}

export interface TelemetryFilter {
  task_id?: string;
  /** An RFC 3339 time. */
  since?: string;
}

export interface AttemptChoice {
  /** The latest attempt by default. */
  generation?: number;
}

export interface LogChoice extends AttemptChoice {
  /** Start about this far before the end. */
  tail_bytes?: number;
}

export interface Abortable {
  signal?: AbortSignal;
}

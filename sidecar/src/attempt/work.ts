import type { HubMessage, SidecarMessage } from '../../../shared/src/messages.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import type { LogStream } from '../../../shared/src/task.js';

export type Assignment = HubMessage<'task_assign'>;
export type Progress = Pick<SidecarMessage<'task_progress'>, 'phase' | 'iteration' | 'usage'>;

/** What an attempt offers to its work. */
export interface AttemptScope {
  readonly assignment: Assignment;
  /** Aborts at the deadline, on a cancel and on a release. Made on first use; `onStop` is cheaper. */
  readonly signal: AbortSignal;
  readonly stopping: boolean;
  readonly timedOut: boolean;
  onStop(listener: () => void): void;
  log(stream: LogStream, text: string): void;
  progress(progress: Progress): void;
}

export interface Work {
  /**
   * Runs under the deadline. Once stopped it returns soon with what it has; the attempt keeps the result and the
   * usage, and sets the outcome and the failure itself.
   */
  run(): Promise<AttemptReport>;
  /**
   * Runs after `run` however that ended, with the attempt's true outcome and a bound of its own, and returns the
   * report to send. Time in which the hub is away does not count against the bound.
   */
  deliver?(report: AttemptReport, signal: AbortSignal): Promise<AttemptReport>;
}

export type CreateWork = (scope: AttemptScope) => Work;

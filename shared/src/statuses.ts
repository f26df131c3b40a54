export const OPEN_STATUSES = ['queued', 'assigned', 'running'] as const;
export const ENDED_STATUSES = ['completed', 'partial_pass', 'failed', 'dead_letter', 'cancelled'] as const;
export const TASK_STATUSES = [...OPEN_STATUSES, ...ENDED_STATUSES] as const;

export type TaskStatus = (typeof TASK_STATUSES)[number];
export type EndedStatus = (typeof ENDED_STATUSES)[number];
export type StatusCounts = Record<TaskStatus, number>;

export function isEnded(status: TaskStatus): status is EndedStatus {
  return status !== 'queued' && status !== 'assigned' && status !== 'running';
}

export function emptyCounts(): StatusCounts {
  return Object.fromEntries(TASK_STATUSES.map((status) => [status, 0])) as StatusCounts;
}

export function statusCounts(counts: StatusCounts): string {
  const present = TASK_STATUSES.filter((status) => counts[status] > 0);
  return present.map((status) => `${counts[status]} ${status}`).join(', ') || 'none';
}

/** The runner of a task with a `command`. */
export const SHELL_RUNNER = 'shell';
/** The runner of a task that names none: a sidecar's `wake_command`. */
export const DEFAULT_RUNNER = 'default';
/** The runner of a landing. A sidecar offers it if one of its `repositories` has `land` or a `forge`. */
export const LANDING_RUNNER = 'muster.land';
/** A landing calls no model, and a plain command is taken not to. */
export const isFreeRunner = (name: string | undefined): boolean => name === SHELL_RUNNER || name === LANDING_RUNNER;
/** The artifact that holds a workspace's changes. */
export const PATCH_ARTIFACT = 'changes.patch';

/** At a repository's root, it holds the defaults of the tasks that are submitted from there. */
export const PROJECT_FILE = 'muster.yaml';
/** Of a sidecar whose runners all have a sandbox. */
export const SANDBOX_TAG = 'sandbox:on';

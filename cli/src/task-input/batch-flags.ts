// A batch's own fields, for the commands that take a file of tasks.
import type { Command } from 'commander';
import { formatDuration } from '../../../shared/src/duration.js';
import { plainAddress } from '../../../shared/src/repository.js';
import type { TaskInput } from '../../../shared/src/task-spec.js';
import { UsageError } from '../exit-status.js';
import { milliseconds, positiveInteger, toDollars } from '../flag-values.js';
import { type Overrides, type Submission, tasksOf } from '../task-file/submission.js';

export interface BatchOptions {
  maxConcurrent?: number;
  batchTimeout?: number;
  batchMaxCostUsd?: string;
}

export const NO_LIMIT = 'none';

/** Nothing for no cap. */
export function toCap(given: string): number | undefined {
  const usd = given === NO_LIMIT ? undefined : toDollars(given, [NO_LIMIT]);
  if (usd === 0) throw new UsageError(`a cap must be more than 0; "${NO_LIMIT}" lifts it`);
  return usd;
}

export function addBatchFlags(command: Command): void {
  command
    .option('--max-concurrent <n>', "how many of a file's tasks may run at once", positiveInteger)
    .option('--batch-timeout <duration>', "cancel a file's unfinished tasks after this long", milliseconds)
    .option('--batch-max-cost-usd <usd>', "a file's tasks wait once they have cost this much together");
}

export function batchFields({ maxConcurrent, batchTimeout, batchMaxCostUsd }: BatchOptions): Overrides['batch'] {
  return {
    ...(maxConcurrent !== undefined && { max_concurrent: maxConcurrent }),
    ...(batchTimeout !== undefined && { timeout: formatDuration(batchTimeout) }),
    ...(batchMaxCostUsd !== undefined && { max_cost_usd: toCap(batchMaxCostUsd) }),
  };
}

function shareBranch(tasks: readonly TaskInput[]): boolean {
  const places = tasks.map(({ workspace }) => `${workspace?.branch} ${plainAddress(workspace?.repo ?? '')}`);
  return new Set(places).size < places.length;
}

/** Refuses a batch's flags beside a single task, and one branch for several tasks. */
export function requireFittingFlags(submission: Submission, flags: TaskInput, options: BatchOptions): Submission {
  if (submission.task && Object.keys(batchFields(options)).length > 0)
    throw new UsageError('--max-concurrent, --batch-timeout and --batch-max-cost-usd need a file with a list of tasks');
  if (flags.workspace?.branch !== undefined && shareBranch(tasksOf(submission)))
    throw new UsageError('--branch belongs to one task; in a list, give each its own workspace.branch');
  return submission;
}

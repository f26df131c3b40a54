// A batch's `max_cost_usd`. Its tasks leave their route one by one as a claim comes to them, so reaching the cap costs
// the same in a batch of any size. A running attempt asks before each further iteration.
import type { AttemptReport } from '../../../shared/src/result.js';
import { isFreeRunner } from '../../../shared/src/statuses.js';
import { fillUsage, lacksCost } from '../../../shared/src/usage.js';
import type { Change, Snapshot } from './change.js';
import type { AttemptRecord, BatchRecord, TaskRecord } from './model.js';

const UNPRICED_RUNNERS_KEPT = 10;
const NOT_ENFORCED = 'cost_limit_not_enforced';

export const spentBy = ({ state }: BatchRecord): number => state.usage?.usd ?? 0;

export function hasReachedCap(batch: BatchRecord | undefined): boolean {
  return batch?.state.maxCostUsd !== undefined && spentBy(batch) >= batch.state.maxCostUsd;
}

export const holdsTasksBack = (batch: BatchRecord): boolean => batch.state.counts.queued > 0 && hasReachedCap(batch);

export const escapesCap = ({ state, finishedAt }: BatchRecord): boolean =>
  finishedAt === null && state.maxCostUsd !== undefined && state.unpricedRunners !== undefined;

export function batchOf({ batches }: Snapshot, { terms: { batchId } }: TaskRecord): BatchRecord | undefined {
  return batchId === undefined ? undefined : batches.get(batchId);
}

/** Takes a queued task off its route if its batch is at its cap, and says whether it did. */
export function holdForCap(change: Change, task: TaskRecord): boolean {
  if (!hasReachedCap(batchOf(change, task))) return false;
  task.state.awaitsBudget = true;
  task.routeKey = null;
  task.dueAt = null;
  change.writes.tasks.add(task);
  return true;
}

/** `edit` changes what the batch has spent, or may spend. */
export function watchingCap(change: Change, batch: BatchRecord | undefined, edit: () => void): void {
  const hadReached = hasReachedCap(batch);
  edit();
  if (batch && hadReached && !hasReachedCap(batch)) change.refunded.add(batch);
}

export function setCap(change: Change, batch: BatchRecord, usd: number | null, by: string): void {
  watchingCap(change, batch, () => {
    batch.state.maxCostUsd = usd ?? undefined;
  });
  change.writes.batches.add(batch);
  change.event({ type: 'budget_changed', batch_id: batch.id, usd, by });
}

/** For the report of a run that came to its end. A plain command that reports nothing is taken to be free. */
export function withCapWarning(
  change: Change,
  task: TaskRecord,
  { runner }: AttemptRecord,
  report: AttemptReport,
): AttemptReport {
  const batch = batchOf(change, task);
  if (batch?.state.maxCostUsd === undefined || report.result?.iterations === 0) return report;
  const usage = fillUsage(report.usage);
  const isUnknown = usage.cost_usd === null && (lacksCost(usage) || !isFreeRunner(runner));
  if (!isUnknown) return report;
  batch.state.unpricedRunners = [...new Set(batch.state.unpricedRunners).add(runner)].slice(0, UNPRICED_RUNNERS_KEPT);
  change.writes.batches.add(batch);
  const warnings = report.result?.warnings ?? [];
  if (warnings.some(({ code }) => code === NOT_ENFORCED)) return report;
  const message = `The batch's "max_cost_usd" cannot be enforced: the runner ${runner} reported no cost. Give it "prices", or have it report "cost_usd".`;
  return { ...report, result: { ...report.result, warnings: [...warnings, { code: NOT_ENFORCED, message }] } };
}

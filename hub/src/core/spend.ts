import type { Budget } from '../../../shared/src/operations.js';
import type { Usage } from '../../../shared/src/result.js';
import { lacksCost, NO_USAGE, roundUsd } from '../../../shared/src/usage.js';
import { watchingCap } from './cap.js';
import type { Change, Snapshot } from './change.js';
import { correctLedger, enterUsage, monthOf, periodOf } from './ledger.js';
import type { AttemptRecord, Tally, TaskRecord } from './model.js';

const SOFT_LIMIT_SHARE = 0.8;

function monthlyLimitOf({ meta, settings }: Snapshot): number | null {
  return meta.monthlyLimit ? meta.monthlyLimit.usd : (settings.monthly_budget_usd ?? null);
}

/** With no `usd`, the hub's setting holds again. */
export function setMonthlyLimit(change: Change, usd: number | null | undefined, by: string): void {
  change.meta.monthlyLimit = usd === undefined ? undefined : { usd, by, at: change.now };
  // Other hubs may have tasks to assign now.
  change.meta.fleetShape++;
  change.event({ type: 'budget_changed', usd: monthlyLimitOf(change), by });
}

export function budgetOf(snapshot: Snapshot): Budget {
  const { meta, now, settings } = snapshot;
  const { monthlyLimit: given } = meta;
  const period = periodOf(now);
  const { usd, entries, unpriced = 0 } = meta.spend[period] ?? { usd: 0, entries: 0 };
  const limit = monthlyLimitOf(snapshot);
  const percent = (of: number): number => (of > 0 ? Math.round((usd / of) * 10_000) / 100 : 100);
  return {
    period,
    limit_usd: limit,
    consumed_usd: usd,
    ...(unpriced > 0 && { cost_complete: false }),
    remaining_usd: limit === null ? null : roundUsd(Math.max(0, limit - usd)),
    percent_consumed: limit === null ? null : percent(limit),
    at_soft_limit: limit !== null && usd >= roundUsd(limit * SOFT_LIMIT_SHARE),
    at_hard_limit: limit !== null && usd >= limit,
    total_entries: entries,
    ...(given && {
      override: {
        by: given.by,
        at: new Date(given.at).toISOString(),
        setting_usd: settings.monthly_budget_usd ?? null,
      },
    }),
  };
}

export function isBudgetSpent(snapshot: Snapshot): boolean {
  return monthlyLimitOf(snapshot) !== null && budgetOf(snapshot).at_hard_limit;
}

function tallyUp(tally: Tally, usage: Usage, sign: 1 | -1): void {
  tally.input += sign * usage.input_tokens;
  tally.cachedInput += sign * usage.cached_input_tokens;
  tally.output += sign * usage.output_tokens;
  tally.usd = roundUsd(tally.usd + sign * (usage.cost_usd ?? 0));
  if (usage.cost_usd !== null) tally.priced += sign;
  if (lacksCost(usage)) tally.unpriced += sign;
}

export function usageOf(tally: Tally | undefined): Usage {
  if (!tally) return NO_USAGE;
  return {
    input_tokens: tally.input,
    cached_input_tokens: tally.cachedInput,
    output_tokens: tally.output,
    cost_usd: tally.priced > 0 ? tally.usd : null,
    ...(tally.priced > 0 && tally.unpriced > 0 && { cost_complete: false }),
  };
}

function replaceShare(change: Change, task: TaskRecord, attempt: AttemptRecord, usage: Usage): void {
  const before = attempt.usage ?? NO_USAGE;
  const batch = change.editBatch(task);
  attempt.usage = usage;
  change.writes.tasks.add(task);
  watchingCap(change, batch, () => {
    for (const owner of [task.state, batch?.state]) {
      if (!owner) continue;
      owner.usage ??= { input: 0, cachedInput: 0, output: 0, usd: 0, priced: 0, unpriced: 0 };
      tallyUp(owner.usage, before, -1);
      tallyUp(owner.usage, usage, 1);
    }
  });
}

const atCost = ({ cost_complete: _complete, ...tokens }: Usage, cost_usd: number | null): Usage => ({
  ...tokens,
  cost_usd,
});

/** For a closed attempt, which the caller stores. The difference goes to the minutes and the months in which it ran. */
export function correctCost(change: Change, task: TaskRecord, attempt: AttemptRecord, usd: number): void {
  const before = attempt.usage ?? NO_USAGE;
  attempt.corrected ??= { reportedUsd: before.cost_usd };
  correctLedger(change, attempt, usd);
  replaceShare(change, task, attempt, atCost(before, usd));
  if (attempt.waste) attempt.waste.usd = usd;
}

/** Replaces an attempt's usage, so that a total reported many times is still counted once. */
export function setUsage(change: Change, task: TaskRecord, attempt: AttemptRecord, reported: Usage): void {
  const before = attempt.usage ?? NO_USAGE;
  const usage = attempt.corrected ? atCost(reported, before.cost_usd) : reported;
  enterUsage(change, attempt, usage);
  replaceShare(change, task, attempt, usage);
  if (usage.cost_usd === null && before.cost_usd === null) return;
  const addedUsd = (usage.cost_usd ?? 0) - (before.cost_usd ?? 0);
  const month = monthOf(change.meta, change.now);
  month.usd = Math.max(0, roundUsd(month.usd + addedUsd));
  if (before.cost_usd === null) month.entries++;
}

/** For a total that comes before the attempt's report, and may have been overtaken on its way. */
export function takeUsage(change: Change, task: TaskRecord, attempt: AttemptRecord, usage: Usage): void {
  const before = attempt.usage ?? NO_USAGE;
  const isOlder = usage.output_tokens < before.output_tokens || (usage.cost_usd ?? 0) < (before.cost_usd ?? 0);
  const isLost = attempt.outcome !== undefined;
  if (!isOlder) setUsage(change, task, attempt, isLost ? { ...usage, cost_complete: false } : usage);
}

/** A checkpoint's total counts until the attempt's report gives the last one. */
export function takeSavedUsage(change: Change, task: TaskRecord, attempt: AttemptRecord, usage: Usage): void {
  if (attempt.reported) return;
  takeUsage(change, task, attempt, usage);
  if (attempt.outcome === undefined) change.writes.agents.add(change.fleet.agentOf(attempt));
  else change.writes.attempts.set(attempt, undefined);
}

export function hasSpentItsBudget({ state }: TaskRecord, maxCostUsd: number | undefined): boolean {
  return maxCostUsd !== undefined && (state.usage?.usd ?? 0) >= maxCostUsd;
}

// Money stays in the minute in which it was spent. Whether it was wasted, and whether it is all that was spent, shows
// only later, so each attempt remembers its minutes, and they are corrected when that changes.
import type { Usage } from '../../../shared/src/result.js';
import { lacksCost, roundUsd } from '../../../shared/src/usage.js';
import type { Change } from './change.js';
import { count, currentMinute, minuteOf } from './meta.js';
import type { AttemptRecord, Ledger, Meta } from './model.js';

/** An open attempt's ledger is written with its agent. Past this, the money of its first minute moves to its second. */
const MINUTES_KEPT = 360;

export function periodOf(time: number): string {
  return new Date(time).toISOString().slice(0, 7);
}

export function monthOf({ spend }: Meta, time: number): Meta['spend'][string] {
  const period = periodOf(time);
  spend[period] ??= { usd: 0, entries: 0 };
  return spend[period];
}

/** Format 1 kept no ledger, so the cost of its attempts is taken to lie in their last minute. */
function ledgerOf(attempt: AttemptRecord): Ledger {
  const usd = attempt.usage?.cost_usd;
  const lastMinute = minuteOf(attempt.finishedAt ?? attempt.lastWordAt ?? attempt.assignedAt);
  attempt.ledger ??= { minutes: usd ? [[lastMinute, usd]] : [], wastedMs: attempt.waste?.ms };
  return attempt.ledger;
}

function countUnpriced(change: Change, at: number, amount: 1 | -1): void {
  count(change, 'unpriced', amount, at);
  const month = monthOf(change.meta, at);
  month.unpriced = (month.unpriced ?? 0) + amount;
}

function addCost(change: Change, ledger: Ledger, minute: Ledger['minutes'][number], usd: number): void {
  const [at, before] = minute;
  minute[1] = roundUsd(before + usd);
  count(change, 'costUsd', usd, at);
  if (ledger.wastedMs !== undefined) count(change, 'wastedUsd', usd, at);
}

function openMinute(change: Change, ledger: Ledger): Ledger['minutes'][number] {
  const at = currentMinute(change);
  const last = ledger.minutes.at(-1);
  if (last?.[0] === at) return last;
  const [first, second] = ledger.minutes;
  if (first && second && ledger.minutes.length >= MINUTES_KEPT) {
    addCost(change, ledger, second, first[1]);
    addCost(change, ledger, first, -first[1]);
    if (ledger.isPartial) countUnpriced(change, first[0], -1);
    ledger.minutes.shift();
  }
  const minute: Ledger['minutes'][number] = [at, 0];
  ledger.minutes.push(minute);
  if (ledger.isPartial) countUnpriced(change, at, 1);
  return minute;
}

/** A final cost may be lower than an estimate. The latest minutes give the difference back, so that none goes below zero. */
function takeBack(change: Change, ledger: Ledger, usd: number): void {
  let left = usd;
  for (const minute of ledger.minutes.toReversed()) {
    const share = Math.min(left, minute[1]);
    addCost(change, ledger, minute, -share);
    left = roundUsd(left - share);
  }
}

function markPartial(change: Change, ledger: Ledger, isPartial: boolean): void {
  if (isPartial === (ledger.isPartial ?? false)) return;
  for (const [at] of ledger.minutes) countUnpriced(change, at, isPartial ? 1 : -1);
  ledger.isPartial = isPartial || undefined;
}

/** Spreads `usd` over a closed attempt's minutes as its reported cost was. Call it before the attempt's usage changes. */
export function correctLedger(change: Change, attempt: AttemptRecord, usd: number): void {
  const ledger = ledgerOf(attempt);
  const reported = attempt.usage?.cost_usd ?? null;
  const endedAt = attempt.finishedAt ?? change.now;
  markPartial(change, ledger, false);
  if (ledger.minutes.length === 0) ledger.minutes.push([minuteOf(endedAt), 0]);
  if (reported === null) monthOf(change.meta, endedAt).entries++;
  let left = usd;
  for (const minute of ledger.minutes) {
    const [at, before] = minute;
    const share = minute === ledger.minutes.at(-1) ? left : Math.min(left, roundUsd((usd * before) / (reported || 1)));
    left = roundUsd(left - share);
    addCost(change, ledger, minute, share - before);
    const month = monthOf(change.meta, at);
    month.usd = Math.max(0, roundUsd(month.usd + share - before));
  }
}

/** Call it before `usage` replaces the attempt's own. */
export function enterUsage(change: Change, attempt: AttemptRecord, usage: Usage): void {
  const ledger = ledgerOf(attempt);
  const isPartial = lacksCost(usage);
  markPartial(change, ledger, isPartial);
  const addedUsd = roundUsd((usage.cost_usd ?? 0) - (attempt.usage?.cost_usd ?? 0));
  if (addedUsd < 0) takeBack(change, ledger, -addedUsd);
  else if (addedUsd > 0 || isPartial) addCost(change, ledger, openMinute(change, ledger), addedUsd);
}

export function isWasted({ ledger, waste }: AttemptRecord): boolean {
  return (ledger ? ledger.wastedMs : waste) !== undefined;
}

function setWastedMs(change: Change, attempt: AttemptRecord, ms: number | undefined): void {
  const ledger = ledgerOf(attempt);
  const sign = Number(ms !== undefined) - Number(ledger.wastedMs !== undefined);
  for (const [at, usd] of ledger.minutes) count(change, 'wastedUsd', sign * usd, at);
  count(change, 'wastedMs', (ms ?? 0) - (ledger.wastedMs ?? 0), minuteOf(attempt.finishedAt ?? change.now));
  ledger.wastedMs = ms;
  attempt.rejectedAfter = undefined;
}

/** All that it has spent, and may yet report, is waste. Its time counts in the minute in which it closed. */
export function countAsWaste(change: Change, attempt: AttemptRecord, ranMs: number): void {
  setWastedMs(change, attempt, ranMs);
}

export function countAsUseful(change: Change, attempt: AttemptRecord): void {
  setWastedMs(change, attempt, undefined);
}

import { emptyCounts } from '../../../shared/src/statuses.js';
import type { Change } from './change.js';
import { noticeSetBack } from './clock-set-back.js';
import type { Activity, Meta, RuleSettings } from './model.js';

const MINUTE_MS = 60_000;
/** How late a hub's sweep may be before that counts as an outage. */
const SLACK_MS = 1_000;
const LEASE_HEARTBEATS = 3;

function noActivity(): Activity {
  return { started: 0, completed: 0, failed: 0, waitMs: 0, costUsd: 0, wastedMs: 0, wastedUsd: 0 };
}

export function firstMeta(): Meta {
  return {
    revision: 0,
    fleetShape: 0,
    agentRemovals: 0,
    lastTaskSeq: 0,
    lastEventId: 0,
    paused: false,
    counts: emptyCounts(),
    attention: { tasks: 0, deadLetters: 0 },
    hubs: [],
    serviceUntil: 0,
    resumedAt: 0,
    spend: {},
    minute: { ...noActivity(), at: 0 },
    totals: noActivity(),
  };
}

/** The longest that a hub goes without a sweep. */
export function tickMs(settings: RuleSettings): number {
  return Math.min(settings.sweep_interval, settings.heartbeat_interval);
}

/** Renews this hub's lease, and notices when no hub has been in service. */
export function keepService(change: Change): void {
  const { meta, now, hubId, settings } = change;
  noticeSetBack(change);
  if (now > meta.serviceUntil) meta.resumedAt = now;
  meta.serviceUntil = Math.max(meta.serviceUntil, now + tickMs(settings) + SLACK_MS);
  const own = meta.hubs.find((hub) => hub.id === hubId);
  if (own) {
    if (now > own.renewedAt + tickMs(settings) + SLACK_MS) own.resumedAt = now;
    own.renewedAt = now;
  } else {
    const leaseMs = LEASE_HEARTBEATS * settings.heartbeat_interval + SLACK_MS;
    meta.hubs.push({ id: hubId, renewedAt: now, leaseMs, resumedAt: now });
  }
}

export function minuteOf(time: number): number {
  return time - (time % MINUTE_MS);
}

function add(activity: Activity, measure: keyof Activity, amount: number): void {
  activity[measure] = (activity[measure] ?? 0) + amount;
}

function addToStored({ writes }: Change, at: number, measure: keyof Activity, amount: number): void {
  const activity = writes.minutes.get(at) ?? noActivity();
  writes.minutes.set(at, activity);
  add(activity, measure, amount);
}

/** The minute being counted. One that is over moves to its table first. */
export function currentMinute(change: Change): number {
  const { meta, now } = change;
  if (now >= meta.minute.at + MINUTE_MS || now < meta.minute.at - MINUTE_MS) {
    const { at, ...over } = meta.minute;
    const amounts = Object.entries(over) as [keyof Activity, number][];
    if (at > 0) for (const [measure, amount] of amounts) addToStored(change, at, measure, amount);
    meta.minute = { ...noActivity(), at: minuteOf(now) };
  }
  return meta.minute.at;
}

/** Counts in the current minute, unless it is given another. */
export function count(change: Change, measure: keyof Activity, amount: number, minute?: number): void {
  const current = currentMinute(change);
  if (minute === undefined || minute === current) add(change.meta.minute, measure, amount);
  else if (amount !== 0) addToStored(change, minute, measure, amount);
  add(change.meta.totals, measure, amount);
}

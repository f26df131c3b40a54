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

export function count(change: Change, measure: keyof Activity, amount: number): void {
  const { meta, now } = change;
  if (now >= meta.minute.at + MINUTE_MS || now < meta.minute.at - MINUTE_MS) {
    if (meta.minute.at > 0) change.writes.minutes.push(meta.minute);
    meta.minute = { ...noActivity(), at: now - (now % MINUTE_MS) };
  }
  meta.minute[measure] += amount;
  meta.totals[measure] += amount;
}

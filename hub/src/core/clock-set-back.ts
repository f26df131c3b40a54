// When the clock is set back, times that were stored while it was ahead lie in the future, and each timer that counts
// from one would be late by as much. So what has already happened is dated now at the latest, and waits move with the clock.
import type { Change } from './change.js';
import type { AgentRecord, TaskRecord } from './model.js';

/** A smaller step delays no timer by enough to matter. */
const NOTICED_MS = 1_000;

/** Mends `meta`, and leaves word for the next sweep to mend the rest. */
export function noticeSetBack(change: Change): void {
  const { meta, now } = change;
  // The last hub to leave sets `serviceUntil` to that moment.
  const latest = meta.hubs.reduce(
    (most, hub) => Math.max(most, hub.renewedAt),
    meta.hubs.length ? 0 : meta.serviceUntil,
  );
  if (latest - now <= NOTICED_MS) return;
  meta.setBackMs = (meta.setBackMs ?? 0) + latest - now;
  meta.serviceUntil = now;
  meta.resumedAt = Math.min(meta.resumedAt, now);
  meta.unroutableSince &&= Math.min(meta.unroutableSince, now);
  for (const hub of meta.hubs) {
    hub.renewedAt = Math.min(hub.renewedAt, now);
    hub.resumedAt = Math.min(hub.resumedAt, now);
  }
  change.sweepBy(now);
}

export function redateAgent(change: Change, agent: AgentRecord, setBackMs: number): void {
  const byNow = (time: number): number => Math.min(time, change.now);
  agent.connectedAt = byNow(agent.connectedAt);
  agent.offlineSince &&= byNow(agent.offlineSince);
  agent.awaySince &&= byNow(agent.awaySince);
  for (const attempt of agent.open) {
    attempt.assignedAt = byNow(attempt.assignedAt);
    attempt.startedAt &&= byNow(attempt.startedAt);
    attempt.lastWordAt &&= byNow(attempt.lastWordAt);
  }
  // A circuit that opened before the clock went ahead then has its trial early, which costs one try.
  for (const { circuit } of agent.runners) circuit.retryAt &&= circuit.retryAt - setBackMs;
  change.reshape(agent);
}

/** For a task that waits out a backoff. A schedule keeps its time. */
export function redateRetry(change: Change, task: TaskRecord, setBackMs: number): void {
  if (task.state.notBefore === undefined) return;
  task.state.notBefore -= setBackMs;
  task.dueAt = task.state.notBefore;
  change.writes.tasks.add(task);
}

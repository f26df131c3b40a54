// The fleet's timers. None is stored as such: each follows from stored times, and from the end of the last outage.
import { formatDuration } from '../../../shared/src/duration.js';
import type { Change } from './change.js';
import { moveCircuit } from './circuit.js';
import { closeAsLost } from './closing.js';
import type { AgentRecord, AttemptRecord } from './model.js';
import { disconnectAgent, PRESENCE_MS } from './presence.js';
import { sendCancel } from './task-control.js';

const OVERDUE_GRACE_MS = 60_000;
/** An agent that is back, and about to report, gets this much longer. Connecting again does not add to it. */
const HANDSHAKE_GRACE_MS = 60_000;

export interface Expiry {
  attempt: AttemptRecord;
  kind: 'unconfirmed' | 'stuck' | 'overdue';
  at: number;
}

function hasPassed(change: Change, time: number): boolean {
  if (time > change.now) change.sweepBy(time);
  return time <= change.now;
}

/** Forgets the hubs whose lease has run out. With `alone`, no other can be alive. */
export function expireHubs(change: Change, alone: boolean): void {
  const { meta, hubId } = change;
  const live = meta.hubs.filter(
    (hub) => hub.id === hubId || (!alone && !hasPassed(change, Math.max(hub.renewedAt, meta.resumedAt) + hub.leaseMs)),
  );
  if (alone && live.length < meta.hubs.length) meta.resumedAt = change.now;
  meta.hubs = live;
}

/** `heldSessions` are the ids of this hub's open sockets. */
export function sweepAgent(change: Change, agent: AgentRecord, heldSessions: ReadonlySet<string>): void {
  const { session } = agent;
  if (session) {
    const isOwn = session.hubId === change.hubId;
    const isHeld = isOwn ? heldSessions.has(session.id) : change.meta.hubs.some((hub) => hub.id === session.hubId);
    if (!isHeld) disconnectAgent(change, agent);
  }
  if (agent.present && agent.awaySince !== null) {
    agent.present = !hasPassed(change, Math.max(agent.awaySince, change.meta.resumedAt) + PRESENCE_MS);
    if (!agent.present) change.reshape(agent);
  }
  for (const runner of agent.runners) {
    const { circuit } = runner;
    if (circuit.retryAt !== undefined && hasPassed(change, circuit.retryAt)) {
      moveCircuit(change, agent, runner, { ...circuit, state: 'half_open', retryAt: undefined });
    }
  }
}

function nextExpiry(change: Change, agent: AgentRecord, attempt: AttemptRecord): Expiry | undefined {
  // Only the hub with the socket can tell a silent sidecar from its own silence.
  if (agent.session && agent.session.hubId !== change.hubId) return undefined;
  const ownStallEnd = agent.session && change.meta.hubs.find((hub) => hub.id === change.hubId)?.resumedAt;
  const since = Math.max(change.meta.resumedAt, ownStallEnd ?? 0, agent.awaySince ?? agent.connectedAt);
  const grace = agent.session && !agent.session.reconciled ? HANDSHAKE_GRACE_MS : 0;
  if (attempt.startedAt === undefined) {
    return {
      attempt,
      kind: 'unconfirmed',
      at: Math.max(since, attempt.assignedAt) + change.settings.wake_timeout + grace,
    };
  }
  if (agent.awaySince !== null) return { attempt, kind: 'stuck', at: since + attempt.stuckAfterMs + grace };
  const lastWord = Math.max(since, attempt.startedAt + attempt.timeoutMs, attempt.lastWordAt ?? 0);
  return { attempt, kind: 'overdue', at: lastWord + OVERDUE_GRACE_MS };
}

export function dueExpiries(change: Change): Expiry[] {
  const due: Expiry[] = [];
  for (const agent of change.fleet.agents.values()) {
    for (const attempt of agent.open) {
      const expiry = nextExpiry(change, agent, attempt);
      if (expiry && hasPassed(change, expiry.at)) due.push(expiry);
    }
  }
  return due;
}

export function expire(change: Change, { attempt, kind }: Expiry): void {
  const agent = change.fleet.agentOf(attempt);
  const { taskId, generation } = attempt;
  if (kind === 'unconfirmed') {
    const wait = formatDuration(change.settings.wake_timeout);
    const message = `${agent.name} did not confirm the assignment within ${wait}. Check that it is not frozen`;
    if (agent.session?.reconciled) agent.unanswered = { taskId, generation };
    change.reshape(agent);
    closeAsLost(change, attempt, { code: 'wake_timeout', message }, change.now);
    if (agent.unanswered) sendCancel(change, agent, taskId, generation, 'wake_timeout');
  } else if (kind === 'stuck') {
    const message = `${agent.name} was offline for ${formatDuration(attempt.stuckAfterMs)}. Check the machine and its link`;
    closeAsLost(change, attempt, { code: 'agent_lost', message }, agent.awaySince ?? change.now);
    const task = change.task(attempt.taskSeq);
    if (task.status === 'queued' && !attempt.cancelReason) task.state.revivable = true;
  } else {
    const message = `${agent.name} said nothing for a minute past the deadline of ${formatDuration(attempt.timeoutMs)}`;
    closeAsLost(change, attempt, { code: 'timeout', message }, change.now);
    sendCancel(change, agent, taskId, generation, 'timeout');
  }
}

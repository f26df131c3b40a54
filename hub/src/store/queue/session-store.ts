import { getHeapStatistics } from 'node:v8';
import type { AttemptRef, SidecarMessage } from '../../../../shared/src/messages.js';
import { takeWord } from '../../core/inbound.js';
import { tickMs } from '../../core/meta.js';
import type { AgentRecord, AttemptRecord } from '../../core/model.js';
import { connectAgent, disconnectAgent, hasRoomForOffers, updateAgent } from '../../core/presence.js';
import { type FindAttempt, reconcile } from '../../core/reconciliation.js';
import { resendOrders } from '../../core/task-control.js';
import type { StoreContext } from '../commit/context.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import { appendLogs } from '../outputs/log-append.js';
import type { Greeting, SessionMessage, SessionRef, SessionStore } from '../store.js';
import { updateIssues } from './issues.js';
import { RouteWatch } from './route-watch.js';
import { sweep } from './sweep.js';
import { findAttempt } from './task-store.js';

/** The dashboard and the metrics list each of them, in several answers at once. */
const MOST_SIDECARS_AND_RUNNERS = getHeapStatistics().heap_size_limit / (16 * 1024);

function open({ change }: UnitOfWork, session: SessionRef, hello: SidecarMessage<'hello'>): Greeting {
  if (!hasRoomForOffers(change, hello.name, hello.runners, MOST_SIDECARS_AND_RUNNERS)) return 'fleet_too_large';
  return connectAgent(change, session.id, hello) ? 'opened' : 'name_in_use';
}

function update({ change }: UnitOfWork, agent: AgentRecord, message: SidecarMessage<'agent_update'>): void {
  const hasRoom = hasRoomForOffers(change, agent.name, message.runners ?? [], MOST_SIDECARS_AND_RUNNERS);
  updateAgent(change, agent, hasRoom ? message : { ...message, runners: undefined });
}

function agentOfSession({ change }: UnitOfWork, session: SessionRef): AgentRecord | undefined {
  const agent = change.fleet.agents.get(session.agent);
  return agent?.session?.id === session.id ? agent : undefined;
}

/** Loads the agent's own attempts that the messages name, with their tasks. Others' attempts stay unknown to it. */
async function loadAttempts(
  unit: UnitOfWork,
  agent: AgentRecord,
  messages: readonly SessionMessage[],
): Promise<FindAttempt> {
  const found = new Map<string, AttemptRecord[]>();
  const find: FindAttempt = (taskId, generation) => found.get(taskId)?.find((each) => each.generation === generation);
  const seqs: number[] = [];
  const keep = (attempt: AttemptRecord): void => {
    if (attempt.agent !== agent.name || find(attempt.taskId, attempt.generation)) return;
    found.set(attempt.taskId, [...(found.get(attempt.taskId) ?? []), attempt]);
    seqs.push(attempt.taskSeq);
  };
  const notOpen = new Map<string, AttemptRef>();
  const lookUp = (ref: AttemptRef): void => {
    const attempt = unit.change.fleet.findAttempt(ref.task_id, ref.generation);
    if (attempt) keep(attempt);
    else notOpen.set(`${ref.task_id}/${ref.generation}`, ref);
  };
  for (const message of messages) {
    if (message.type === 'state_report') {
      agent.open.forEach(keep);
      message.attempts.forEach(lookUp);
    } else if (message.type !== 'agent_update') lookUp(message);
  }
  if (notOpen.size > 0) {
    const tasks = await unit.loadTasksById([...notOpen.values()].map((ref) => ref.task_id));
    for (const { task_id, generation } of notOpen.values()) {
      const task = tasks.get(task_id);
      const closed = task && (await findAttempt(unit, task, generation));
      if (closed) keep(closed);
    }
  }
  await unit.loadTasks(seqs);
  return find;
}

async function receive(unit: UnitOfWork, session: SessionRef, messages: readonly SessionMessage[]): Promise<boolean> {
  const { change } = unit;
  const agent = agentOfSession(unit, session);
  if (!agent) return false;
  const find = await loadAttempts(unit, agent, messages);
  const logs: SidecarMessage<'task_log'>[] = [];
  for (const message of messages) {
    if (message.type === 'task_log') logs.push(message);
    else if (message.type === 'agent_update') update(unit, agent, message);
    else if (message.type === 'state_report') reconcile(change, agent, message.attempts, find);
    else takeWord(change, agent, find(message.task_id, message.generation), message);
  }
  if (logs.length > 0) await appendLogs(unit, agent, logs, find);
  return true;
}

function ownAgents({ change }: UnitOfWork): AgentRecord[] {
  return [...change.fleet.agents.values()].filter((agent) => agent.session?.hubId === change.hubId);
}

export function createSessionStore({ committer, database, settings }: StoreContext): SessionStore {
  let ordersResentAt = 0;
  const routeWatch = new RouteWatch(database.shared);
  return {
    open: (session, hello) => committer.write((unit) => open(unit, session, hello)),
    receive: (session, messages) => committer.write((unit) => receive(unit, session, messages)),
    close: (session) =>
      committer.write((unit) => {
        const agent = agentOfSession(unit, session);
        if (agent) disconnectAgent(unit.change, agent);
      }),
    sweep: (held) =>
      committer.write(async (unit) => {
        const sessions = held();
        await sweep(unit, new Set(sessions.map((session) => session.id)), !database.shared);
        if (Math.abs(unit.change.now - ordersResentAt) >= tickMs(settings)) {
          ordersResentAt = unit.change.now;
          for (const agent of ownAgents(unit)) resendOrders(unit.change, agent);
        }
        return sessions.filter((session) => session.opened && !agentOfSession(unit, session));
      }),
    // Every commit that writes also claims.
    dispatch: () => committer.write(() => undefined),
    monitor: () => committer.write((unit) => updateIssues(unit, routeWatch)),
    leave: () =>
      committer.write((unit) => {
        const { change } = unit;
        for (const agent of ownAgents(unit)) disconnectAgent(change, agent);
        change.meta.hubs = change.meta.hubs.filter((hub) => hub.id !== change.hubId);
        if (change.meta.hubs.length === 0) change.meta.serviceUntil = change.now;
        unit.markChanged();
      }),
  };
}

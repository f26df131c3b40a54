import { isEnded } from '../../../../shared/src/statuses.js';
import { redateAgent, redateRetry } from '../../core/clock-set-back.js';
import { forgetDeparted } from '../../core/departures.js';
import { giveUpOnAnswer } from '../../core/dialogue.js';
import { dueExpiries, expire, expireHubs, sweepAgent } from '../../core/timers.js';
import { readyIfDue } from '../../core/transitions.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import { cancelBatch } from './batch-store.js';
import { indexShortIds } from './short-ids.js';

/** What is left over is still due, so the next sweep follows at once. */
const TASKS_PER_SWEEP = 500;
/** After the clock is set back. Any further retries come late. */
const RETRIES_REDATED = 10_000;

export const DUE_TASKS_QUERY = 'SELECT * FROM tasks WHERE due_at <= ? ORDER BY due_at LIMIT ?';
export const NEXT_DUE_QUERY = `SELECT
  (SELECT min(due_at) FROM tasks WHERE due_at IS NOT NULL) AS task,
  (SELECT min(due_at) FROM batches WHERE due_at IS NOT NULL) AS batch`;

async function mendTimes(unit: UnitOfWork, setBackMs: number): Promise<void> {
  const { change } = unit;
  change.meta.setBackMs = undefined;
  unit.markChanged();
  for (const agent of change.fleet.agents.values()) redateAgent(change, agent, setBackMs);
  await unit.flush();
  await unit.sql.run('UPDATE outbox SET due_at = due_at - ? WHERE due_at > ?', setBackMs, change.now);
  const query = 'SELECT * FROM tasks WHERE due_at > ? AND failure_code IS NOT NULL ORDER BY due_at LIMIT ?';
  for (const task of await unit.queryTasks(query, change.now, RETRIES_REDATED)) redateRetry(change, task, setBackMs);
}

async function expireAttempts(unit: UnitOfWork): Promise<void> {
  const { change } = unit;
  const due = dueExpiries(change);
  if (due.length > TASKS_PER_SWEEP) change.sweepBy(change.now);
  const expiries = due.slice(0, TASKS_PER_SWEEP);
  await unit.loadTasks(expiries.map(({ attempt }) => attempt.taskSeq));
  for (const expiry of expiries) expire(change, expiry);
}

async function expireAgents({ change, sql }: UnitOfWork): Promise<void> {
  const names = forgetDeparted(change);
  if (names.length > 0) await sql.run('DELETE FROM agents WHERE name = ANY(?)', names);
}

async function timeOutBatch(unit: UnitOfWork): Promise<void> {
  const [batch] = await unit.queryBatches(
    'SELECT * FROM batches WHERE due_at <= ? ORDER BY due_at LIMIT 1',
    unit.change.now,
  );
  if (!batch) return;
  batch.state.timedOut = true;
  const { timeout } = batch.state;
  const message = `Its batch's timeout of ${timeout} passed first. A retry gives the batch ${timeout} again. If the task needs longer, submit it anew, alone or in a batch with a longer timeout`;
  await cancelBatch(unit, batch, { code: 'batch_timeout', class: 'deterministic', message });
}

async function wakeDueTasks(unit: UnitOfWork): Promise<void> {
  const { change } = unit;
  for (const task of await unit.queryTasks(DUE_TASKS_QUERY, change.now, TASKS_PER_SWEEP)) {
    if (isEnded(task.status)) change.toPropagate.add(task);
    else if (task.state.question) giveUpOnAnswer(change, task, task.state.question.id);
    else readyIfDue(change, task);
  }
}

/** Fires every timer that is due. Any hub may run it at any time. With `alone`, no other hub can be alive. */
export async function sweep(unit: UnitOfWork, heldSessions: ReadonlySet<string>, alone: boolean): Promise<void> {
  const { change } = unit;
  unit.renewLease();
  if (change.meta.setBackMs) await mendTimes(unit, change.meta.setBackMs);
  expireHubs(change, alone);
  for (const agent of change.fleet.agents.values()) sweepAgent(change, agent, heldSessions);
  await expireAttempts(unit);
  await expireAgents(unit);
  await unit.flush();
  await timeOutBatch(unit);
  await wakeDueTasks(unit);
  await unit.flush();
  await indexShortIds(unit);
  const [next] = await unit.sql.all<{ task: number | null; batch: number | null }>(NEXT_DUE_QUERY);
  for (const time of [next?.task, next?.batch]) if (typeof time === 'number') change.sweepBy(time);
}

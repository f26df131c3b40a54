// What may change from one commit to the next.
import { type Evidence, ensure, hasEnded, type Order } from './facts.js';
import type { EventRow, TaskRow } from './rows.js';

export const isReplay = ({ type, reason }: EventRow): boolean => type === 'requeued' && reason === 'retry';

function checkCancel({ rows, replays, now, reach }: Evidence, task: TaskRow, order: Order): void {
  const hasFailed = ({ name }: Order): boolean => {
    const { status } = rows.tasks.get(name) as TaskRow;
    return replays.has(name) || (hasEnded(status) && status !== 'completed');
  };
  const timeoutMs = order.batch?.timeoutMs ?? Number.POSITIVE_INFINITY;
  const awaited = order.follows ? [...order.needs, order.follows] : order.needs;
  if (task.failure?.code === 'dependency_failed' && awaited.some(hasFailed)) reach('a dependency fails');
  else if (task.failure?.code === 'batch_timeout' && now >= task.createdAt + timeoutMs) reach('a batch times out');
  else ensure(order.cancelAsked, () => `${task.name} was cancelled for no cause`);
}

function checkStart({ rows, now, reach }: Evidence, task: TaskRow, order: Order): void {
  for (const need of order.needs) {
    const { status } = rows.tasks.get(need.name) as TaskRow;
    ensure(status === 'completed', () => `${task.name} was assigned while its dependency ${need.name} is ${status}`);
    reach('a dependency completes');
  }
  ensure(
    now >= task.createdAt + (order.plan.delayMs ?? 0),
    () => `${task.name} was assigned before its delay was over`,
  );
}

function checkTask(evidence: Evidence, task: TaskRow, order: Order): void {
  const { name, status, generation } = task;
  const was = evidence.before.tasks.get(name);
  const events = evidence.rows.events.filter((event) => event.task === task);
  const assignments = events.filter(({ type }) => type === 'assigned').length;
  ensure(
    generation === (was?.generation ?? 0) + assignments,
    () => `${name} went from generation ${was?.generation} to ${generation} with ${assignments} assignments`,
  );
  if (assignments > 0) checkStart(evidence, task, order);
  if (status === 'cancelled' && was?.status !== status) checkCancel(evidence, task, order);
  if (!was || !hasEnded(was.status)) return;
  if (events.some(isReplay)) {
    const replays = evidence.replays.get(name)?.length ?? 0;
    ensure(was.status !== 'completed', () => `${name} was replayed after it had completed`);
    ensure(replays <= order.replaysAsked, () => `${name} was replayed, and nobody asked for that`);
    evidence.reach('a replay');
    return;
  }
  for (const field of ['status', 'generation', 'retryCount', 'resultGeneration', 'finishedAt'] as const) {
    ensure(
      task[field] === was[field],
      () => `${name} had ended, and its ${field} went from ${was[field]} to ${task[field]}`,
    );
  }
}

/** No task is lost or doubled, generations only rise, nothing starts early, and an ended task stays ended. */
export function checkHistory(evidence: Evidence): void {
  const { rows, before, orders } = evidence;
  ensure(rows.taskCount === rows.tasks.size, () => 'one submission made two tasks');
  for (const order of orders.values()) {
    const task = rows.tasks.get(order.name);
    if (task) checkTask(evidence, task, order);
    else ensure(!order.id && !before.tasks.has(order.name), () => `${order.name} is lost`);
  }
}

import { KEY_LIMITS, type MachinePlan } from '../scenario.js';
import { attemptName, type Evidence, ensure, hasEnded, type Order } from './facts.js';
import type { TaskRow } from './rows.js';

/** Each limit that one attempt counts against. */
function slotsOf(plan: MachinePlan, agent: string, runner: string): [string, number | undefined][] {
  return [
    [`the slots of ${agent}`, plan.slots],
    [`the slots of ${runner} on ${agent}`, runner === 'claude' ? plan.claudeSlots : undefined],
  ];
}

class Holders {
  private readonly byLimit = new Map<string, string[]>();

  constructor(private readonly kind: string) {}

  add(holder: string, [what, limit]: [string, number | undefined]): void {
    if (limit === undefined) return;
    const holders = [...(this.byLimit.get(what) ?? []), holder];
    this.byLimit.set(what, holders);
    ensure(holders.length <= limit, () => `${this.kind} ${holders.join(', ')} exceed ${what} (${limit})`);
  }
}

/** Open attempts stay within every limit, and each is held by its agent: none is leaked. */
export function checkOpenAttempts({ rows, orders, machines }: Evidence): void {
  const holders = new Holders('the open attempts');
  for (const task of rows.tasks.values()) {
    const { plan, batch } = orders.get(task.name) as Order;
    for (const attempt of task.attempts) {
      const { agent, runner, generation, outcome } = attempt;
      const name = attemptName(task.name, generation);
      const isHeld = rows.agents.get(agent)?.open.includes(attempt) === true;
      ensure(isHeld === (outcome === undefined), () => `${name} is ${outcome ?? 'open'}, and ${agent} disagrees`);
      if (!isHeld) continue;
      const isCurrent = generation === task.generation && !hasEnded(task.status);
      ensure(isCurrent || attempt.cancelReason, () => `${name} holds a slot, and its task has gone on without it`);
      for (const limit of slotsOf(machines.get(agent) as MachinePlan, agent, runner)) holders.add(name, limit);
      if (plan.key) holders.add(name, [`the key ${plan.key}`, KEY_LIMITS[plan.key]]);
      // A revived attempt may take its batch past the limit; an assignment may not.
      const isAssigning = rows.events.some(
        (event) => event.type === 'assigned' && batch?.orders.some((order) => order.name === event.task?.name),
      );
      if (batch && isAssigning) holders.add(name, [`the limit of ${batch.name}`, batch.maxConcurrent]);
    }
  }
}

/** On the machines themselves, work that has not been told to stop fits the slots, with no task twice. */
export function checkRunningWork({ executions, machines }: Pick<Evidence, 'executions' | 'machines'>): void {
  const holders = new Holders('the running attempts');
  for (const [name, { task, agent, runner, state }] of executions) {
    if (state !== 'running') continue;
    for (const limit of slotsOf(machines.get(agent) as MachinePlan, agent, runner)) holders.add(name, limit);
    holders.add(name, [`the copies of ${task} on ${agent}`, 1]);
  }
}

function checkCounted(owner: string, counts: Record<string, number>, tasks: readonly TaskRow[]): void {
  const left = { ...counts };
  for (const { status } of tasks) left[status] = (left[status] ?? 0) - 1;
  const agrees = Object.values(left).every((count) => count === 0);
  ensure(agrees, () => `${owner} counts ${JSON.stringify(counts)}, but has ${tasks.map(({ status }) => status)}`);
}

export function checkCounts({ rows, orders }: Evidence): void {
  const tasks = [...rows.tasks.values()];
  checkCounted('the store', rows.counts, tasks);
  for (const { name, counts, finishedAt } of rows.batches) {
    const own = tasks.filter((task) => orders.get(task.name)?.batch?.name === name);
    checkCounted(name, counts, own);
    const isOver = own.every(({ status }) => hasEnded(status));
    ensure(isOver === (finishedAt !== null), () => `${name} and its tasks disagree on whether it has ended`);
  }
}

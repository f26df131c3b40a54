import { setTimeout as delay } from 'node:timers/promises';
import { type Client, createClient, HubError } from '../../shared/client/index.js';
import { until } from '../support/index.js';
import type { History } from './audit.js';
import type { Fleet } from './fleet.js';

const PATIENCE_MS = 5_000;
const READERS = 8;
const ORPHANS_GONE_MS = 10_000;

/** Talks to a fleet whose hubs come and go, within a round's time limit. */
export class Observer {
  readonly timeLimit: Promise<undefined>;
  private readonly clients: Client[];
  private readonly deadline: number;

  constructor(
    private readonly fleet: Fleet,
    timeLimitMs: number,
  ) {
    this.clients = fleet.hubs.map(({ url, token }) => createClient({ hub: url, token, timeoutMs: PATIENCE_MS }));
    this.deadline = performance.now() + timeLimitMs;
    this.timeLimit = delay(timeLimitMs, undefined, { ref: false });
  }

  get isLate() {
    return performance.now() > this.deadline;
  }

  /** Waits until all has ended, and reads what the hubs know. `findProcesses` lists those of the tasks. */
  async settle(findProcesses: () => string[]) {
    await this.waitFor(() => this.isSettled(), 'the fleet to settle');
    await until(() => findProcesses().length === 0, ORPHANS_GONE_MS).catch(() => {});
    const processes = findProcesses();
    const histories = await this.histories();
    const agents = await this.ask((client) => client.agents().all());
    return { histories, agents, processes, complaints: this.fleet.complaints };
  }

  watch(job: Promise<unknown>) {
    return job.catch((error) => this.fleet.complaints.push(String(error)));
  }

  async waitFor(condition: () => unknown, what: string) {
    try {
      return await until(condition, this.deadline - performance.now());
    } catch {
      this.fleet.complaints.push(`the time limit passed while waiting for ${what}`);
      return false;
    }
  }

  /** Asks each hub in turn until one answers. */
  async ask<T>(question: (client: Client) => Promise<T>, firstHub = 0) {
    for (let turn = firstHub; ; turn++) {
      try {
        return await question(this.clients[turn % this.clients.length]);
      } catch (error) {
        if (!(error instanceof HubError && error.transient) || this.isLate) throw error;
        await delay(250);
      }
    }
  }

  private async isSettled() {
    const { counts } = await this.ask((client) => client.dashboard());
    if (counts.queued + counts.assigned + counts.running > 0) return false;
    // An agent counts as online for a while after its process has gone, so each must also say so itself.
    const isLinked = ({ sidecar }: Fleet['agents'][number]) =>
      sidecar.logs.findLast(({ msg }) => /^(connected|no link) to the hub/.test(msg))?.msg.startsWith('connected');
    const agents = await this.ask((client) => client.agents().all());
    return this.fleet.agents.every(isLinked) && agents.every((agent) => agent.status === 'online' && !agent.running);
  }

  private async histories() {
    const unread = await this.ask((client) => client.tasks().all());
    const histories: History[] = [];
    const read = async () => {
      for (let next = unread.pop(); next; next = unread.pop()) {
        const task = next;
        const attempts = await this.ask((client) => client.attempts(task.id).all());
        histories.push({ task, attempts, events: await this.ask((client) => client.taskEvents(task.id).all()) });
      }
    };
    await Promise.all(Array.from({ length: READERS }, read));
    return histories;
  }
}

// One round: submit in waves, strike during each, let the fleet settle, and collect the evidence.
import { setTimeout as delay } from 'node:timers/promises';
import { type Client, createClient, HubError } from '../../shared/client/index.js';
import { until } from '../support/index.js';
import type { Evidence, History } from './audit.js';
import { faultOf } from './faults.js';
import { type Fleet, startFleet } from './fleet.js';
import { type ChaosOptions, killsOnlyHubs, type PlannedFault, planFaults, planTasks } from './plan.js';
import { Workload } from './workload.js';

const PATIENCE_MS = 5_000;
const READERS = 8;
const ORPHANS_GONE_MS = 10_000;

class Round {
  private readonly workload = new Workload();
  private readonly receipts: Evidence['receipts'] = [];
  private readonly submissions: Promise<unknown>[] = [];
  private readonly faultsByTarget = new Map<unknown, Promise<unknown>>();
  private readonly clients: Client[];
  private readonly deadline: number;

  constructor(
    private readonly options: ChaosOptions,
    private readonly fleet: Fleet,
  ) {
    this.clients = fleet.hubs.map(({ url, token }) => createClient({ hub: url, token, timeoutMs: PATIENCE_MS }));
    this.deadline = performance.now() + options.timeLimitMs;
  }

  async run(onFault: (fault: PlannedFault) => void): Promise<Evidence> {
    const { options, fleet, workload } = this;
    const tasks = planTasks(options);
    for (const fault of planFaults(options)) {
      const { target, begin, end } = faultOf(fleet, fault);
      await this.faultsByTarget.get(target);
      for (let index = this.submissions.length; index < fault.submitUpTo; index++) {
        this.submissions.push(this.watch(this.submit(tasks[index], index)));
      }
      if (!(await this.waitFor(() => workload.startedCount() >= fault.afterStarts, 'work to start'))) break;
      await begin();
      onFault(fault);
      this.faultsByTarget.set(target, this.watch(delay(fault.ms).then(end)));
    }
    await Promise.all([...this.faultsByTarget.values(), ...this.submissions]);
    await this.waitFor(() => this.isSettled(), 'the fleet to settle');
    await until(() => workload.processes().length === 0, ORPHANS_GONE_MS).catch(() => {});

    const processes = workload.processes();
    const histories = await this.histories();
    const agents = await this.ask((client) => client.agents().all());
    await fleet.stop();
    const { receipts } = this;
    const [executions, { complaints }] = [workload.executions(), fleet];
    return { onlyHubsKilled: killsOnlyHubs(options), receipts, histories, executions, agents, processes, complaints };
  }

  private watch(job: Promise<unknown>) {
    return job.catch((error) => this.fleet.complaints.push(String(error)));
  }

  private async waitFor(condition: () => unknown, what: string) {
    try {
      return await until(condition, this.deadline - performance.now());
    } catch {
      this.fleet.complaints.push(`the time limit passed while waiting for ${what}`);
      return false;
    }
  }

  /** Asks each hub in turn until one answers. */
  private async ask<T>(question: (client: Client) => Promise<T>, firstHub = 0) {
    for (let turn = firstHub; ; turn++) {
      try {
        return await question(this.clients[turn % this.clients.length]);
      } catch (error) {
        if (!(error instanceof HubError && error.transient) || performance.now() > this.deadline) throw error;
        await delay(250);
      }
    }
  }

  private async submit(task: ReturnType<typeof planTasks>[number], index: number) {
    // Spread out, so that a fault also meets submissions under way.
    await delay((index % 25) * 20);
    const { id } = await this.ask((client) => client.submit(this.workload.input(task, index)), index);
    this.receipts.push({ id, kind: task.kind });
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

export async function runRound(options: ChaosOptions, onFault: (fault: PlannedFault) => void = () => {}) {
  return new Round(options, await startFleet(options)).run(onFault);
}

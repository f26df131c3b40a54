// One round: submit in waves, strike during each, let the fleet settle, and collect the evidence.
import { setTimeout as delay } from 'node:timers/promises';
import type { Evidence } from './audit.js';
import { faultOf } from './faults.js';
import { type Fleet, hastyTimers, startFleet } from './fleet.js';
import { Observer } from './observer.js';
import { type ChaosOptions, killsOnlyHubs, type PlannedFault, planFaults, planTasks } from './plan.js';
import { Workload } from './workload.js';

class Round {
  private readonly workload = new Workload();
  private readonly receipts: Evidence['receipts'] = [];
  private readonly submissions: Promise<unknown>[] = [];
  private readonly faultsByTarget = new Map<unknown, Promise<unknown>>();
  private readonly observer: Observer;

  constructor(
    private readonly options: ChaosOptions,
    private readonly fleet: Fleet,
  ) {
    this.observer = new Observer(fleet, options.timeLimitMs);
  }

  async run(onFault: (fault: PlannedFault) => void): Promise<Evidence> {
    const { options, fleet, workload, observer } = this;
    const tasks = planTasks(options);
    for (const fault of planFaults(options)) {
      const pick = <T>(all: T[]) => all[fault.victim % all.length];
      const { target, begin, end } = faultOf(fleet, fault.kind, pick(fleet.hubs), pick(fleet.agents));
      await this.faultsByTarget.get(target);
      for (let index = this.submissions.length; index < fault.submitUpTo; index++) {
        this.submissions.push(observer.watch(this.submit(tasks[index], index)));
      }
      if (!(await observer.waitFor(() => workload.startedCount() >= fault.afterStarts, 'work to start'))) break;
      await begin();
      onFault(fault);
      this.faultsByTarget.set(target, observer.watch(delay(fault.ms).then(end)));
    }
    await Promise.all([...this.faultsByTarget.values(), ...this.submissions]);
    const seen = await observer.settle(() => workload.processes());
    await fleet.stop();
    return {
      ...seen,
      onlyHubsKilled: killsOnlyHubs(options),
      receipts: this.receipts,
      executions: workload.executions(),
    };
  }

  private async submit(task: ReturnType<typeof planTasks>[number], index: number) {
    // Spread out, so that a fault also meets submissions under way.
    await delay((index % 25) * 20);
    const { id } = await this.observer.ask((client) => client.submit(this.workload.input(task, index)), index);
    this.receipts.push({ id, kind: task.kind });
  }
}

export async function runRound(options: ChaosOptions, onFault: (fault: PlannedFault) => void = () => {}) {
  const fleet = await startFleet(options.store, killsOnlyHubs(options) ? {} : hastyTimers(options));
  return new Round(options, fleet).run(onFault);
}

import type { Usage } from '../../../shared/src/result.js';
import { addUsage, NO_USAGE, roundUsd } from '../../../shared/src/usage.js';
import type { Job } from '../execution/job.js';
import type { RunResult } from '../runners/runner.js';

/** What an attempt has used, and what is left of the task's `max_cost_usd`, which covers all its attempts. */
export class Budget {
  usage?: Usage;

  constructor(private readonly job: Job) {}

  /** Undefined when the task has no limit. */
  leftUsd(): number | undefined {
    const limit = this.job.task.max_cost_usd;
    return limit === undefined ? undefined : roundUsd(limit - this.spentUsd());
  }

  /** Says so when nothing is left. */
  spent(): string | undefined {
    const left = this.leftUsd();
    if (left === undefined || left > 0) return undefined;
    return `The task has cost $${this.spentUsd()}, and "max_cost_usd" is ${this.job.task.max_cost_usd}`;
  }

  /** Shows the hub what a run that is still going has used. */
  show(running: Usage): void {
    this.job.reportUsage(addUsage(this.usage ?? NO_USAGE, running));
  }

  charge({ usage, failure }: RunResult): void {
    if (usage) {
      this.show(usage);
      this.usage = addUsage(this.usage ?? NO_USAGE, usage);
    }
    const ranToItsEnd = !failure && !this.job.signal.aborted;
    const paidFor = ranToItsEnd || (usage?.output_tokens ?? 0) > 0;
    if (this.job.task.max_cost_usd !== undefined && paidFor && (usage?.cost_usd ?? null) === null) {
      const cause = `the runner ${this.job.settings.name} reports no cost${ranToItsEnd ? '' : ' for a run that is cut short'}`;
      const fix = this.job.settings.preset
        ? `Give it "prices" in the sidecar's settings`
        : 'It can set "usage.cost_usd"';
      this.job.warn('cost_limit_not_enforced', `"max_cost_usd" cannot be enforced: ${cause}. ${fix}.`);
    }
  }

  private spentUsd(): number {
    return roundUsd((this.job.scope.assignment.spent_usd ?? 0) + (this.usage?.cost_usd ?? 0));
  }
}

import type { Usage } from '../../../shared/src/result.js';
import { addUsage, NO_USAGE, roundUsd } from '../../../shared/src/usage.js';
import type { RunResult } from '../runners/runner.js';

/** What an attempt has used, and what is left of the task's `max_cost_usd`, which covers all its attempts. */
export class Budget {
  usage?: Usage;

  constructor(
    private readonly limitUsd: number | undefined,
    private readonly earlierUsd: number,
  ) {}

  /** Undefined when the task has no limit. */
  leftUsd(): number | undefined {
    return this.limitUsd === undefined ? undefined : roundUsd(this.limitUsd - this.spentUsd());
  }

  /** Says so when nothing is left. */
  spent(): string | undefined {
    const left = this.leftUsd();
    if (left === undefined || left > 0) return undefined;
    return `The task has cost $${this.spentUsd()}, and "max_cost_usd" is ${this.limitUsd}`;
  }

  /** The attempt's total, with a run that has not been charged yet. */
  totalWith(running: Usage): Usage {
    return addUsage(this.usage ?? NO_USAGE, running);
  }

  charge(usage: Usage): void {
    this.usage = this.usage ? addUsage(this.usage, usage) : usage;
  }

  /** Whether a run was paid for, and its unknown cost escapes the limit. */
  misses({ usage }: Pick<RunResult, 'usage'>, ranToItsEnd: boolean): boolean {
    const paidFor = ranToItsEnd || (usage?.output_tokens ?? 0) > 0;
    return this.limitUsd !== undefined && paidFor && (usage?.cost_usd ?? null) === null;
  }

  private spentUsd(): number {
    return roundUsd(this.earlierUsd + (this.usage?.cost_usd ?? 0));
  }
}

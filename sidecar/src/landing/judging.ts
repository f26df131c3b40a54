// Decides by the checks whether a commit may land, and whose fault it is if not.
import type { CheckResult, Verification } from '../../../shared/src/result.js';
import { commandText } from '../../../shared/src/shell.js';
import { PROJECT_FILE } from '../../../shared/src/statuses.js';
import type { Attempt } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { lastBytes } from '../output/text-tail.js';
import type { ConfiguredRunner } from '../runners/runner.js';
import { shortName } from '../steps/commands.js';
import type { Resources } from '../steps/resources.js';
import type { Suite } from './branch-rules.js';
import type { CheckPlan } from './check-plan.js';
import type { Staged } from './staging.js';
import { Trial } from './trial.js';

const QUOTED = { lines: 25, bytes: 3_500 };

const namesOf = (checks: readonly CheckResult[]): string =>
  checks.map(({ command }) => `"${shortName(command)}"`).join(', ');

function endOf([first]: readonly CheckResult[]): string {
  const lines = (first?.output ?? '').trimEnd().split('\n');
  return lastBytes(lines.slice(-QUOTED.lines).join('\n'), QUOTED.bytes);
}

/** For one round of a landing. */
export class Judging {
  private readonly trials: Trial[] = [];
  private hasPassed = false;

  constructor(
    private readonly attempt: Attempt,
    private readonly resources: Resources,
    private readonly configured: ConfiguredRunner,
    private readonly staged: Staged,
  ) {}

  /** Nothing until some check has begun. */
  get verification(): Verification | undefined {
    const checks = this.trials.flatMap((trial) => trial.checks);
    return checks.length > 0 ? { passed: this.hasPassed, checks } : undefined;
  }

  /** Throws at the first suite that fails. */
  async require(commit: string, plan: CheckPlan): Promise<void> {
    for (const suite of plan.suites) {
      const trial = this.trialOf(suite);
      this.trials.push(trial);
      const failed = await trial.run(commit);
      if (failed.length > 0) throw await this.failure(failed, plan);
    }
    this.hasPassed = true;
  }

  private async failure(failed: readonly CheckResult[], plan: CheckPlan): Promise<AttemptFailure> {
    const { branch } = this.staged;
    const redBefore = await this.failingAtTip(failed, plan.ofBranch);
    if (redBefore.length === 0) {
      const message = `Nothing landed: merged onto ${branch}, the work fails ${namesOf(failed)}.\n${endOf(failed)}`;
      return new AttemptFailure('checks_failed', message.trim());
    }
    const hint = ` These checks get only the setup and env of ${PROJECT_FILE} and of the runner, and not the task's.`;
    const cause = `Nothing landed: ${branch} fails ${namesOf(redBefore)} without the work too, so mend that first.`;
    return new AttemptFailure('baseline_failed', `${cause}${plan.isTaskApart ? hint : ''}\n${endOf(redBefore)}`.trim());
  }

  /** An agent must not be paid to mend what the work did not break. */
  private async failingAtTip(failed: readonly CheckResult[], ofBranch: Suite): Promise<CheckResult[]> {
    const { logbook, signal } = this.attempt;
    const { branch, tip } = this.staged;
    const texts = failed.map(({ command }) => command);
    const verify = ofBranch.verify.filter((command) => texts.includes(logbook.masker.mask(commandText(command))));
    if (verify.length === 0) return [];
    logbook.say(`Running what failed on ${branch} alone, to see whether the work is at fault.`);
    return this.trialOf({ ...ofBranch, verify })
      .run(tip)
      .catch(() => {
        signal.throwIfAborted();
        return [];
      });
  }

  private trialOf(suite: Suite): Trial {
    return new Trial(this.attempt, this.resources, this.configured, this.staged, suite);
  }
}

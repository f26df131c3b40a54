// Runs a task's guards on its checkout, as checks.
import type { Clock } from '../../../shared/src/clock.js';
import { messageOf } from '../../../shared/src/problem.js';
import { PROJECT_FILE } from '../../../shared/src/statuses.js';
import type { Attempt } from '../attempt/attempt.js';
import { type Guard, guardsOf, hasChanged, type Judged, judgeChange } from '../judging/guards.js';
import { findHidden, Protection } from '../judging/protection.js';
import { type Checkout, gitIn } from '../workspace/checkout-state.js';
import type { GitAccess } from '../workspace/git.js';
import type { Recorder } from '../workspace/recorder.js';
import { type Checked, shortName } from './commands.js';
import type { Check } from './verifier.js';
import { some } from './work-warnings.js';

/** A checkout, and the means to read it. */
export interface Subject {
  checkout: Checkout;
  recorder: Recorder;
  access(signal: AbortSignal): GitAccess;
}

export class GuardSteps {
  constructor(
    private readonly attempt: Pick<Attempt, 'assignment' | 'logbook' | 'signal'>,
    private readonly clock: Clock,
    private readonly subject: Subject,
  ) {}

  get checks(): Check[] {
    return guardsOf(this.attempt.assignment.task).map(({ guard, command }) => ({
      guard,
      command,
      run: () => this.run(guard, command),
    }));
  }

  hasChanged(): Promise<boolean> {
    const { recorder, access } = this.subject;
    return recorder.inspect(access(this.attempt.signal), ({ git }, snapshot) => hasChanged(git, snapshot));
  }

  /** Notes how setup and the baseline have left the checkout. */
  async beforeRunner(): Promise<void> {
    const { checkout, access } = this.subject;
    const { logbook, signal } = this.attempt;
    checkout.tools.beforeRunner = checkout.tools.written;
    if (!checkout.protect) return;
    const git = gitIn(access(signal), checkout.folder);
    checkout.isSparse = (await findHidden(git, checkout.folder)).length > 0;
    // A glob that cannot be matched is reported by the guard itself.
    const unmatched = await this.protection.idleGlobs(git, checkout.protect.start.commit).catch(() => []);
    // It is in use before it is committed.
    const idle = unmatched.filter((glob) => glob !== PROJECT_FILE);
    if (idle.length > 0) logbook.warn('protect_matches_nothing', `No file matched ${some(idle)} when the task began.`);
  }

  private get protection(): Protection {
    return new Protection(this.attempt.assignment.task.protect ?? [], this.attempt.signal);
  }

  private judge(guard: Guard): Promise<Judged> {
    const { checkout, recorder, access } = this.subject;
    return recorder.inspect(access(this.attempt.signal), async ({ git, agent }, snapshot) => {
      if (guard === 'must_change') return judgeChange(git, snapshot);
      return this.protection.judge(git, snapshot, checkout.isSparse ? [] : await findHidden(agent, checkout.folder));
    });
  }

  /** A guard that cannot be judged has not passed. */
  private async run(guard: Guard, command: string): Promise<Checked> {
    const { logbook, signal } = this.attempt;
    const mask = (text: string): string => logbook.masker.mask(text);
    const startedAt = this.clock.monotonic();
    const checked = (verdict: Checked['verdict'], output: string, cause?: string): Checked => ({
      ...{ command, guard, verdict, cause, passed: verdict === 'passed', exit_code: null },
      output: mask(output),
      duration_ms: Math.round(this.clock.monotonic() - startedAt),
    });
    try {
      const { passed, output, cause } = await this.judge(guard);
      if (output) logbook.say(output);
      return checked(passed ? 'passed' : 'failed', output, cause && some(cause.map(mask)));
    } catch (error) {
      if (signal.aborted) return checked('cut_off', '');
      return checked('cannot_run', messageOf(error), shortName(mask(messageOf(error))));
    }
  }
}

// What an attempt's steps ask about the work in its checkout: the guards, and the warnings that put it in doubt.
import type { Clock } from '../../../shared/src/clock.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { Changes } from '../../../shared/src/result.js';
import { commandText } from '../../../shared/src/shell.js';
import { isReadOnly } from '../../../shared/src/task-rules.js';
import type { Attempt } from '../attempt/attempt.js';
import { findIdleGlobs, type Guard, guardsOf, judgeGuard } from '../judging/guards.js';
import { findIgnored } from '../judging/ignored-files.js';
import { findWeakening } from '../judging/weakening.js';
import { lastBytes } from '../output/text-tail.js';
import type { ConfiguredRunner } from '../runners/runner.js';
import { type Checkout, gitIn } from '../workspace/checkout-state.js';
import { countChanges } from '../workspace/count-changes.js';
import type { GitAccess } from '../workspace/git.js';
import type { Recorder } from '../workspace/recorder.js';
import type { Snapshot } from '../workspace/snapshot.js';
import { type Checked, shortName } from './commands.js';
import type { Check } from './verifier.js';
import { some } from './work-warnings.js';

const QUOTED_ANSWER_BYTES = 200;

interface Subject {
  checkout: Checkout;
  recorder: Recorder;
  access(signal: AbortSignal): GitAccess;
  /** It may have left the settings since a restart. */
  configured: ConfiguredRunner | undefined;
}

export class WorkJudge {
  constructor(
    private readonly attempt: Pick<Attempt, 'assignment' | 'logbook' | 'signal'>,
    private readonly clock: Clock,
    private readonly subject: Subject,
  ) {}

  get guards(): Check[] {
    return guardsOf(this.attempt.assignment.task).map(({ guard, command }) => ({
      ...{ guard, command },
      run: () => this.runGuard(guard, command),
    }));
  }

  /** Whether the task has changed a file so far, in this attempt or an earlier one. */
  hasChanged(): Promise<boolean> {
    const { recorder, access } = this.subject;
    return recorder.inspect(
      access(this.attempt.signal),
      async ({ git }, { start, agentTree }) => (await git.treeOf(start)) !== agentTree,
    );
  }

  async warnOfIdleGlobs(): Promise<void> {
    const { checkout, access } = this.subject;
    const { logbook, signal } = this.attempt;
    if (!checkout.protect) return;
    const { globs, start } = checkout.protect;
    await this.quietly('globs that match nothing', async () => {
      const idle = await findIdleGlobs(gitIn(access(signal), checkout.folder), start.commit, globs, signal);
      if (idle.length > 0)
        logbook.warn('protect_matches_nothing', `No file matched ${some(idle)} when the task began.`);
    });
  }

  async warnOfIgnored(edited: ReadonlySet<string>): Promise<void> {
    const { checkout, access } = this.subject;
    const { logbook, signal } = this.attempt;
    if (edited.size === 0 || signal.aborted) return;
    await this.quietly('ignored files', async () => {
      const ignored = await findIgnored(gitIn(access(signal), checkout.folder), checkout.folder, edited);
      if (ignored.length === 0) return;
      logbook.warn(
        'ignored_files',
        `The agent wrote files that git ignores, so the result lacks them: ${some(ignored)}.`,
      );
    });
  }

  /**
   * Warns of what is doubtful in the last snapshot, and resolves to the task's own part of its patch, if it builds on
   * other tasks. `answer` is absent for a run that did not come to its end.
   */
  async conclude(snapshot: Snapshot, answer: string | undefined, signal: AbortSignal): Promise<Changes | undefined> {
    const { recorder, access, configured } = this.subject;
    const { assignment, logbook } = this.attempt;
    const { git } = recorder.surroundings(access(signal)).vault;
    const { base, start, agentTree } = snapshot;
    return this.quietly('weakened tests', async () => {
      if (answer !== undefined && this.isIdle(snapshot) && (await git.treeOf(start)) === agentTree)
        this.warnOfNoChanges(answer);
      const checks = [...(configured?.settings.verify ?? []), ...(assignment.task.verify ?? [])].map(commandText);
      const findings = await findWeakening(git, { from: start, to: agentTree }, checks, signal);
      if (findings.length > 0) logbook.warn('tests_weakened', `The work ${some(findings, 5, '; ')}.`);
      return start === base ? undefined : countChanges(git, start, agentTree);
    });
  }

  /** Whether an unchanged tree would mean that an agent has not done what it was asked for. */
  private isIdle({ base, start, asides, leftOut }: Snapshot): boolean {
    const { checkout, configured } = this.subject;
    const { task } = this.attempt.assignment;
    if (!configured?.runner.abilities.takesPrompts || isReadOnly(task) || task.output_schema) return false;
    const hasRebased = start !== base && base !== checkout.startBase;
    const isElsewhere = leftOut.some(({ isByTools }) => !isByTools) || asides.length > checkout.asidesAtStart;
    return !hasRebased && !isElsewhere;
  }

  private warnOfNoChanges(answer: string): void {
    const { logbook } = this.attempt;
    const whole = answer.trim().replace(/\s+/g, ' ');
    const end = lastBytes(whole, QUOTED_ANSWER_BYTES);
    const said = end ? ` It said: "${end === whole ? '' : '…'}${end}"` : '';
    logbook.warn('no_changes', `The agent changed no file.${said}`);
  }

  /** A guard that cannot be judged has not passed. */
  private async runGuard(guard: Guard, command: string): Promise<Checked> {
    const { recorder, access } = this.subject;
    const { logbook, signal } = this.attempt;
    const startedAt = this.clock.monotonic();
    const checked = (verdict: Checked['verdict'], output: string, cause?: string): Checked => ({
      ...{ command, guard, verdict, cause, passed: verdict === 'passed', exit_code: null },
      output: logbook.masker.mask(output),
      duration_ms: Math.round(this.clock.monotonic() - startedAt),
    });
    try {
      const judge = recorder.inspect(access(signal), ({ git }, snapshot) => judgeGuard(guard, git, snapshot, signal));
      const { passed, output, cause } = await judge;
      if (output) logbook.say(output);
      return checked(
        passed ? 'passed' : 'failed',
        output,
        cause && some(cause.map((each) => logbook.masker.mask(each))),
      );
    } catch (error) {
      if (signal.aborted) return checked('cut_off', '');
      return checked('cannot_run', messageOf(error), shortName(logbook.masker.mask(messageOf(error))));
    }
  }

  /** A warning is not worth the work that it is about. */
  private async quietly<T>(what: string, look: () => Promise<T>): Promise<T | undefined> {
    try {
      return await look();
    } catch (error) {
      this.attempt.logbook.say(`Muster could not look for ${what}: ${messageOf(error)}`);
      return undefined;
    }
  }
}

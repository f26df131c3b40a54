// The warnings that put a task's work in doubt, and need no setting.
import { messageOf } from '../../../shared/src/problem.js';
import { commandText } from '../../../shared/src/shell.js';
import { isReadOnly } from '../../../shared/src/task-rules.js';
import type { Attempt } from '../attempt/attempt.js';
import { hasChanged } from '../judging/guards.js';
import { findIgnored } from '../judging/ignored-files.js';
import { Protection } from '../judging/protection.js';
import { isNamedAsTest } from '../judging/test-source.js';
import { findWeakening } from '../judging/weakening.js';
import { lastBytes } from '../output/text-tail.js';
import type { ConfiguredRunner } from '../runners/runner.js';
import { gitIn } from '../workspace/checkout-state.js';
import { type Git, shown } from '../workspace/git.js';
import type { Snapshot } from '../workspace/snapshot.js';
import { changedByLaterChecks } from '../workspace/tool-files.js';
import { entriesAt } from '../workspace/trees.js';
import type { Subject } from './guard-steps.js';
import { some } from './work-warnings.js';

const QUOTED_ANSWER_BYTES = 200;
const FINDINGS_NAMED = 5;

export class Doubts {
  constructor(
    private readonly attempt: Pick<Attempt, 'assignment' | 'logbook' | 'signal'>,
    private readonly subject: Subject,
    /** It may have left the settings since a restart. */
    private readonly configured: ConfiguredRunner | undefined,
  ) {}

  async onEditedFiles(edited: readonly string[]): Promise<void> {
    const { checkout, access } = this.subject;
    const { logbook, signal } = this.attempt;
    if (edited.length === 0 || signal.aborted) return;
    await this.quietly('ignored files', async () => {
      const ignored = await findIgnored(gitIn(access(signal), checkout.folder), checkout.folder, edited);
      if (ignored.length === 0) return;
      logbook.warn(
        'ignored_files',
        `The agent wrote files that git ignores, so the result lacks them: ${some(ignored)}.`,
      );
    });
  }

  /** `git` has the last snapshot's objects. `answer` is absent for a run that did not come to its end. */
  async onWork(git: Git, snapshot: Snapshot, answer: string | undefined, signal: AbortSignal): Promise<void> {
    if (answer !== undefined) await this.quietly('changes', () => this.onIdleness(git, snapshot, answer));
    await this.quietly('weakened tests', () => this.onTests(git, snapshot, signal));
    await this.quietly('protected files that a check changed', () => this.onProtected(git, snapshot, signal));
  }

  private async onIdleness(git: Git, snapshot: Snapshot, answer: string): Promise<void> {
    const { base, start, asides, leftOut } = snapshot;
    const { checkout } = this.subject;
    const { assignment, logbook } = this.attempt;
    const { task } = assignment;
    if (!this.configured?.runner.abilities.takesPrompts || isReadOnly(task) || task.output_schema || task.catch_up)
      return;
    const hasRebased = start !== base && base !== checkout.startBase;
    const isElsewhere = leftOut.some(({ isByTools }) => !isByTools) || asides.length > checkout.asidesAtStart;
    if (hasRebased || isElsewhere || (await hasChanged(git, snapshot))) return;
    const whole = answer.trim().replace(/\s+/g, ' ');
    const end = lastBytes(whole, QUOTED_ANSWER_BYTES);
    const said = end ? ` It said: "${end === whole ? '' : '…'}${end}"` : '';
    logbook.warn('no_changes', `The agent changed no file.${said}`);
  }

  private async onTests(git: Git, { patchBase, start, agentTree }: Snapshot, signal: AbortSignal): Promise<void> {
    const { assignment, logbook } = this.attempt;
    const { task } = assignment;
    const checks = [...(this.configured?.settings.verify ?? []), ...(task.verify ?? [])].map(commandText);
    // A follow-up's patch takes the place of the earlier one, so it answers for all of it.
    const answersForAll = task.follow_up_of !== undefined && !isReadOnly(task);
    const findings = new Set<string>();
    for (const from of new Set(answersForAll ? [start, patchBase] : [start])) {
      for (const finding of await findWeakening(git, { from, to: agentTree }, checks, signal)) findings.add(finding);
    }
    for (const { path, isDeleted } of changedByLaterChecks(this.subject.checkout.tools)) {
      if (isDeleted && isNamedAsTest(shown(path))) findings.add(`had a check delete ${shown(path)}`);
    }
    if (findings.size > 0) logbook.warn('tests_weakened', `The work ${some([...findings], FINDINGS_NAMED, '; ')}.`);
  }

  /** The guard does not blame the agent for what a check writes, although the agent may have rigged that check. */
  private async onProtected(git: Git, { start }: Snapshot, signal: AbortSignal): Promise<void> {
    const { assignment, logbook } = this.attempt;
    const { protect = [] } = assignment.task;
    if (protect.length === 0) return;
    const written = changedByLaterChecks(this.subject.checkout.tools).map(({ path }) => path);
    const old = [...(await entriesAt(git, start, written)).keys()].map((path) => ({ path: shown(path) }));
    const paths = (await new Protection(protect, signal).covered(old)).map(({ path }) => path);
    if (paths.length > 0)
      logbook.warn('protected_changed', `The checks changed or deleted protected files: ${some(paths)}.`);
  }

  /** A warning is not worth the work that it is about. */
  private async quietly(what: string, look: () => Promise<void>): Promise<void> {
    await look().catch((error) => this.attempt.logbook.say(`Muster could not look for ${what}: ${messageOf(error)}`));
  }
}

import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Story } from '../../../shared/src/landing.js';
import type { AttemptReport, TaskResult } from '../../../shared/src/result.js';
import { pushesOwnCommits, pushesWork } from '../../../shared/src/task-rules.js';
import type { Attempt } from '../attempt/attempt.js';
import { type AttemptFolder, KEEP_DAYS } from '../execution/attempt-folder.js';
import { ownMessage } from '../publishing/own-branch.js';
import type { Checkout } from '../workspace/checkout-state.js';
import { countChanges } from '../workspace/count-changes.js';
import { type GitAccess, shown } from '../workspace/git.js';
import type { Recording } from '../workspace/packing.js';
import { Recorder } from '../workspace/recorder.js';
import type { SnapshotRules } from '../workspace/snapshot.js';
import { hasSucceeded } from './artifact-steps.js';
import { Doubts } from './doubts.js';
import { GuardSteps } from './guard-steps.js';
import { PushSteps } from './push-steps.js';
import type { Resources } from './resources.js';
import { some, warningsOn } from './work-warnings.js';

/** The steps of an attempt that has its checkout. */
export class WorkspaceSteps {
  /** The last recording, once the run is over. */
  final?: Recording;
  /** Until the hub is known to have all of the work. */
  needsCheckout = true;
  readonly guards: GuardSteps;
  readonly doubts: Doubts;
  private readonly recorder: Recorder;
  private readonly rules: SnapshotRules;
  private readonly dropsToolFiles: boolean;

  constructor(
    private readonly attempt: Attempt,
    private readonly resources: Resources,
    folder: AttemptFolder,
    private readonly checkout: Checkout,
    private readonly access: (signal: AbortSignal) => GitAccess,
  ) {
    const { assignment, logbook } = attempt;
    const { host, runners } = resources;
    const { workspace } = assignment.task;
    this.dropsToolFiles = workspace?.setup_changes === 'drop';
    this.rules = {
      message: ownMessage(assignment, logbook.masker),
      alwaysSigns: pushesOwnCommits(assignment.task) && assignment.generation > 1,
      dropsToolFiles: this.dropsToolFiles,
    };
    this.recorder = new Recorder(host, folder, checkout, this.rules);
    const subject = { checkout, recorder: this.recorder, access };
    this.guards = new GuardSteps(attempt, host.clock, subject);
    this.doubts = new Doubts(attempt, subject, runners.get(assignment.runner));
  }

  /** Runs setup or the checks, and notes what they write. `save` puts the checkout's state on disk. */
  async aroundTools<T>(kind: 'setup' | 'check', step: () => Promise<T>, save: () => void): Promise<T> {
    const { signal } = this.attempt;
    const access = this.access(signal);
    // In doubt a file is the agent's, and stays in the result.
    const giveUp = (): void => {
      signal.throwIfAborted();
      this.checkout.tools.shielded = undefined;
    };
    await this.recorder.toolsBegin(access).catch(giveUp);
    save();
    const result = await step();
    if (this.checkout.tools.shielded) await this.recorder.toolsEnd(access, kind).catch(giveUp);
    save();
    return result;
  }

  async record(signal: AbortSignal, isLast: boolean): Promise<Recording> {
    const recording = await this.recorder.record(this.access(signal), isLast);
    if (isLast) this.final = recording;
    return recording;
  }

  /** `fault` is why the hub lacks the work, if it does. Such a task is not `completed`, nor is one with conflicts. */
  async conclude(report: AttemptReport, fault: string | undefined, signal: AbortSignal): Promise<AttemptReport> {
    const { assignment, logbook } = this.attempt;
    const { checkout, dropsToolFiles, final } = this;
    if (fault !== undefined) {
      logbook.warn(
        'work_not_saved',
        `The work did not reach the hub: ${fault}. Any patch there is of an earlier checkpoint.`,
      );
    }
    const hasBundle = assignment.checkpoints === true && fault === undefined;
    const findings = final ? warningsOn(assignment, { ...final, hasBundle, dropsToolFiles }) : [];
    for (const { code, message } of findings) logbook.warn(code, message);
    if (final?.snapshot.lacksLocalChanges) {
      logbook.warn(
        'start_incomplete',
        "The agent went back behind the user's local changes, so its work and the checks lack them.",
      );
    }
    const byProducts = final?.snapshot.byProducts ?? [];
    if (byProducts.length > 0) logbook.say(`Left out as by-products of tools: ${some(byProducts.map(shown))}.`);
    this.needsCheckout = fault !== undefined || findings.some(({ isOnlyHere }) => isOnlyHere);
    // A checkout that was moved may still be in the attempt's folder.
    const kept = [checkout.folder, dirname(checkout.folder)].find(existsSync);
    this.needsCheckout &&= kept !== undefined;
    const caution = this.access(signal).sandbox ? ' Git runs what its settings there say, so copy the files out.' : '';
    if (this.needsCheckout)
      logbook.warn(
        'checkout_kept',
        `Some work may be only in ${kept} on ${this.resources.host.name}, which stays for ${KEEP_DAYS} days.${caution}`,
      );
    const isPartial =
      report.outcome === 'completed' && Boolean(fault ?? final?.cut ?? final?.snapshot.conflict?.paths.length);
    const changes = final && (await this.assess(final, report, signal));
    return {
      ...report,
      outcome: isPartial ? 'partial_pass' : report.outcome,
      result: { ...report.result, base_commit: checkout.last.base, ...changes },
    };
  }

  private async assess(
    { snapshot, work }: Recording,
    report: AttemptReport,
    signal: AbortSignal,
  ): Promise<Pick<TaskResult, 'changes' | 'own_changes'>> {
    const { git } = this.recorder.surroundings(this.access(signal)).vault;
    const { patchBase, start, agentTree } = snapshot;
    await this.doubts.onWork(git, snapshot, hasSucceeded(report) ? (report.result?.output ?? '') : undefined, signal);
    const own_changes =
      start === patchBase ? undefined : await countChanges(git, start, agentTree).catch(() => undefined);
    return { changes: work.changes, own_changes };
  }

  shrink(): Promise<void> {
    // It only saves room, and its sandbox may no longer start.
    return this.recorder.shrink(this.access(this.attempt.signal)).catch(() => {});
  }

  /** Call it before the last recording, so that a commit which will be pushed as it is tells the answer too. */
  noteAnswer(report: AttemptReport): void {
    const { assignment, logbook } = this.attempt;
    if (pushesOwnCommits(assignment.task) && hasSucceeded(report)) {
      this.rules.message = ownMessage(assignment, logbook.masker, report);
    }
  }

  /** Pushes if the task asks for that and has succeeded. Returns `report` with the branch and the pull request. */
  async publish(report: AttemptReport, story: Story | undefined, signal: AbortSignal): Promise<AttemptReport> {
    const { attempt, resources, final } = this;
    if (!final || !pushesWork(attempt.assignment.task) || !hasSucceeded(report)) return report;
    const around = this.recorder.surroundings(this.access(signal));
    const published = await new PushSteps(attempt, resources, around, report, story).publish(final);
    return { ...report, result: { ...report.result, ...published } };
  }
}

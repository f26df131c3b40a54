import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf } from '../../../shared/src/problem.js';
import type { AttemptReport, TaskResult } from '../../../shared/src/result.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import type { Attempt } from '../attempt/attempt.js';
import type { AttemptFolder } from '../execution/attempt-folder.js';
import type { Host } from '../execution/host.js';
import type { ConfiguredRunner } from '../runners/runner.js';
import type { Checkout } from '../workspace/checkout-state.js';
import { countChanges } from '../workspace/count-changes.js';
import { type GitAccess, shown } from '../workspace/git.js';
import type { Recording } from '../workspace/packing.js';
import { commitMessage, hasWorkToPush, pushBranch } from '../workspace/push.js';
import { Recorder } from '../workspace/recorder.js';
import { hasSucceeded } from './artifact-steps.js';
import { Doubts } from './doubts.js';
import { GuardSteps } from './guard-steps.js';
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
  private readonly dropsToolFiles: boolean;

  constructor(
    private readonly attempt: Attempt,
    private readonly host: Host,
    folder: AttemptFolder,
    private readonly checkout: Checkout,
    private readonly access: (signal: AbortSignal) => GitAccess,
    configured: ConfiguredRunner | undefined,
  ) {
    const { assignment, logbook } = attempt;
    const { workspace } = assignment.task;
    this.dropsToolFiles = workspace?.setup_changes === 'drop';
    this.recorder = new Recorder(host, folder, checkout, {
      message: commitMessage(assignment, logbook.masker.mask(taskTitle(assignment.task))),
      alwaysSigns: workspace?.push === true && assignment.generation > 1,
      dropsToolFiles: this.dropsToolFiles,
    });
    const subject = { checkout, recorder: this.recorder, access };
    this.guards = new GuardSteps(attempt, host.clock, subject);
    this.doubts = new Doubts(attempt, subject, configured);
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
        `Some work may be only in ${kept} on ${this.host.name}, which stays for 7 days.${caution}`,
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

  /** Pushes if the task asks for that and has succeeded. Returns `report` with the branch. */
  async publish(report: AttemptReport, signal: AbortSignal): Promise<AttemptReport> {
    const { assignment, logbook } = this.attempt;
    const { final } = this;
    const { branch } = this.checkout;
    if (!final || !assignment.task.workspace?.push || !hasSucceeded(report)) return report;
    try {
      const around = this.recorder.surroundings(this.access(signal));
      if (!(await hasWorkToPush(around, final.snapshot))) {
        logbook.say('Nothing changed, so nothing was pushed.');
        if (this.checkout.branches?.includes(`refs/heads/${branch}`)) {
          logbook.warn(
            'branch_outdated',
            `This attempt changed nothing, and ${branch} still has the work of an earlier one.`,
          );
        }
        return report;
      }
      await pushBranch(around, assignment, final, logbook.masker);
      logbook.say(`Pushed to ${branch}.`);
      return { ...report, result: { ...report.result, branch } };
    } catch (error) {
      logbook.warn('push_failed', messageOf(error));
      return report;
    }
  }
}

import { stat } from 'node:fs/promises';
import type { AttemptContext } from '../../../shared/src/messages.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import type { Attempt } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { removeOldCheckouts } from '../execution/attempt-folder.js';
import type { Executor } from '../execution/executor.js';
import type { Host } from '../execution/host.js';
import type { HubApi } from '../link/hub-api.js';
import type { Artifacts } from '../workspace/artifacts.js';
import { applyPatch, type Checkout, checkOut, type Workspace } from '../workspace/checkout.js';
import type { GitAccess } from '../workspace/git.js';
import { pushBranch } from '../workspace/push.js';
import { Snapshot } from '../workspace/snapshot.js';
import { hasSucceeded } from './artifact-steps.js';
import type { WorkingFolder } from './working-folder.js';

type Previous = NonNullable<AttemptContext['previous']>;

/** The steps of a task with a workspace. The pipeline gives their order. */
export class WorkspaceSteps {
  private checkout?: Checkout;
  private snapshot?: Snapshot;
  private hubHasPatch = false;

  constructor(
    private readonly workspace: Workspace,
    private readonly attempt: Attempt,
    private readonly executor: Executor,
    private readonly resources: { host: Host; hub: Pick<HubApi, 'downloadPatch'> },
    private readonly gitEnv: Record<string, string>,
  ) {}

  /** `previous` is the work that the hub chose to start from. */
  async checkOut(previous: Previous | null | undefined): Promise<WorkingFolder> {
    const { assignment, logbook, signal } = this.attempt;
    const { host } = this.resources;
    await removeOldCheckouts(host.dataDir, host.clock.now());
    const checkout = await checkOut(this.access(signal), host, logbook, {
      workspace: this.workspace,
      folder: this.executor.folder.checkout,
      branch: `muster/${assignment.task_id}`,
      earlierBase: previous?.base_commit,
    });
    const hasEarlierChanges = previous ? await this.applyEarlierChanges(checkout, previous) : false;
    // Set last: the patch of a checkout that lacks the earlier changes would take their place.
    this.checkout = checkout;
    return { path: checkout.folder, kind: 'checkout', hasEarlierChanges };
  }

  async savePatch(artifacts: Artifacts, signal: AbortSignal): Promise<void> {
    if (!this.checkout) return;
    const { logbook } = this.attempt;
    const { folder } = this.executor;
    try {
      const snapshot = await Snapshot.take(this.access(signal), this.resources.host, folder, this.checkout);
      if (snapshot.gap) logbook.warn('patch_incomplete', snapshot.gap);
      const file = folder.file(PATCH_ARTIFACT);
      await snapshot.writePatch(file);
      this.snapshot = snapshot;
      this.hubHasPatch = await artifacts.save(PATCH_ARTIFACT, { file });
    } catch (error) {
      logbook.warn('artifact_skipped', `${PATCH_ARTIFACT} was not saved: ${messageOf(error)}`);
    }
  }

  /** Pushes if the task asks for that and has succeeded. Returns `report` with the commit and the branch. */
  async publish(report: AttemptReport): Promise<AttemptReport> {
    const { snapshot } = this;
    const branch = snapshot && this.workspace.push && hasSucceeded(report) ? await this.push(snapshot) : undefined;
    return { ...report, result: { ...report.result, base_commit: this.checkout?.baseCommit, branch } };
  }

  /** A checkout whose patch the hub lacks is the only copy of the work. Returns whether the folder must stay. */
  async keepIfUnsaved(): Promise<boolean> {
    if (!this.checkout || this.hubHasPatch || !(await this.executor.folder.keep())) return false;
    const where = `${this.checkout.folder} on ${this.resources.host.name}`;
    const message = `The patch did not reach the hub, so the checkout stays for 7 days in ${where}.`;
    this.attempt.logbook.warn('checkout_kept', message);
    return true;
  }

  /** Returns whether that changed anything. */
  private async applyEarlierChanges(checkout: Checkout, previous: Previous): Promise<boolean> {
    const { assignment, logbook, signal } = this.attempt;
    const source = `task ${previous.task_id}, attempt ${previous.generation}`;
    if (!previous.has_patch) {
      if (previous.base_commit) logbook.warn('patch_not_applied', `The hub has no patch of ${source}.`);
      return false;
    }
    const file = this.executor.folder.file('previous.patch');
    await this.resources.hub.downloadPatch(assignment, file, signal);
    if ((await stat(file)).size === 0) return false;
    const obstacle = await applyPatch(this.access(signal), checkout, file);
    if (obstacle === undefined) {
      logbook.say(`Carrying on from the changes of ${source}.`);
      return true;
    }
    const message = `The changes of ${source}, do not apply: ${obstacle}`;
    // A follow-up is about the earlier changes, and makes no sense without them. A retry can start again.
    if (assignment.task.follow_up_of) throw new AttemptFailure('invalid_task', message);
    logbook.warn('patch_not_applied', message);
    logbook.say(`${message}\nThis attempt starts without them.`);
    return false;
  }

  /** Returns the branch, if it was pushed. */
  private async push(snapshot: Snapshot): Promise<string | undefined> {
    const { assignment, logbook } = this.attempt;
    const { task_id, generation, task } = assignment;
    const { branch } = snapshot.checkout;
    try {
      await pushBranch({ task_id, generation, title: logbook.masker.mask(taskTitle(task)) }, snapshot);
      logbook.say(`Pushed to ${branch}.`);
      return branch;
    } catch (error) {
      logbook.warn('push_failed', messageOf(error));
      return undefined;
    }
  }

  private access(signal: AbortSignal): GitAccess {
    const { masker } = this.attempt.logbook;
    return { processes: this.executor, env: this.gitEnv, masker, sidecar: this.resources.host.name, signal };
  }
}

import type { Story } from '../../../shared/src/landing.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { AttemptReport, CheckResult } from '../../../shared/src/result.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import type { Attempt } from '../attempt/attempt.js';
import { cutChecks } from '../attempt/fit-report.js';
import type { Executor } from '../execution/executor.js';
import type { AttemptSandbox } from '../sandbox/attempt-sandbox.js';
import type { Fence } from '../sandbox/fence.js';
import { Artifacts } from '../workspace/artifacts.js';
import { lendIdentity } from '../workspace/checkout.js';
import type { Checkout } from '../workspace/checkout-state.js';
import { type GitAccess, gitEnvironment } from '../workspace/git.js';
import { locateRepo } from '../workspace/source-repository.js';
import { saveTaskArtifacts } from './artifact-steps.js';
import { Checkpoints } from './checkpoints.js';
import { gateFor, type Resources } from './resources.js';
import { removeSaved, type SavedAttempt, writeSaved } from './saved-attempt.js';
import { TranscriptFile } from './transcript-file.js';
import { TravellingSession } from './travelling-session.js';
import { WorkspaceSteps } from './workspace-steps.js';

const SAVED_BASELINE_BYTES = 16 * 1024;

/** Gets what an attempt makes to the hub: while it runs, at its end, and after a restart. */
export class Delivery {
  readonly session: TravellingSession;
  readonly transcript: TranscriptFile;
  /** Absent with a hub of the first release, which takes a patch at the end and nothing else. */
  readonly checkpoints?: Checkpoints;
  workspace?: WorkspaceSteps;
  private readonly startedAt: number;
  private isOver = false;

  /** `saved` is what an earlier run of the sidecar left. */
  constructor(
    private readonly attempt: Attempt,
    private readonly resources: Resources,
    private readonly executor: Executor,
    private readonly saved: SavedAttempt = {
      assignment: attempt.assignment,
      session: {},
      sequence: 0,
      ranMs: 0,
      resumes: 0,
      isSandboxed: executor.isSandboxed,
    },
  ) {
    this.startedAt = resources.host.clock.monotonic() - saved.ranMs;
    this.session = new TravellingSession(saved.session, () => this.persist(), attempt.logbook);
    this.transcript = new TranscriptFile(executor.folder, attempt.logbook, resources.host.clock);
    if (saved.checkout) this.adopt(saved.checkout, saved.story);
    if (!attempt.assignment.checkpoints) return;
    this.checkpoints = new Checkpoints(attempt, resources, {
      folder: executor.folder,
      session: this.session,
      transcript: this.transcript,
      baseline: () => saved.baseline,
      record: async (signal, isLast) => this.workspace?.record(signal, isLast),
      nextSequence: () => {
        saved.sequence++;
        this.persist();
        return saved.sequence;
      },
    });
  }

  gitAccess(signal: AbortSignal): GitAccess {
    const { attempt, resources, executor } = this;
    // The runner may have left the settings since a restart.
    const env = gitEnvironment(resources.runners.get(attempt.assignment.runner)?.settings ?? { pass_env: [], env: {} });
    const { processes, name: sidecar } = resources.host;
    const sandbox = executor.isSandboxed ? () => executor.sandbox as AttemptSandbox : undefined;
    const { workspace } = attempt.assignment.task;
    const repo = workspace && locateRepo(workspace.repo, resources.host.startFolder);
    const gate = repo === undefined ? undefined : gateFor(resources, repo, executor.isSandboxed);
    return { processes, env, masker: attempt.logbook.masker, sidecar, signal, sandbox, gate };
  }

  adopt(checkout: Checkout, story: Story | undefined): void {
    const { attempt, resources, executor } = this;
    Object.assign(this.saved, { checkout, story });
    executor.baseCommit = () =>
      checkout.local?.base === checkout.last.base ? checkout.local.commit : checkout.last.base;
    const access = (signal: AbortSignal): GitAccess => this.gitAccess(signal);
    this.workspace = new WorkspaceSteps(attempt, resources, executor.folder, checkout, access);
  }

  /** So that a later attempt, which finds the work begun, still knows how the checks were before it. */
  keepBaseline(checks: readonly CheckResult[]): void {
    this.saved.baseline = cutChecks(checks, SAVED_BASELINE_BYTES);
  }

  async lendIdentity(): Promise<void> {
    const { checkout } = this.saved;
    // A sandbox has an identity in its own settings of git.
    if (checkout && !this.executor.isSandboxed)
      await lendIdentity(this.gitAccess(this.attempt.signal), checkout.folder, this.executor.env);
  }

  /** From here on there may be work in `folder` that a kill must not lose. */
  begin(folder: string): void {
    this.saved.folder = folder;
    this.persist();
    this.checkpoints?.start();
  }

  aroundTools<T>(kind: 'setup' | 'check', step: () => Promise<T>): Promise<T> {
    return this.workspace?.aroundTools(kind, step, () => this.persist()) ?? step();
  }

  /** The work goes first, since that is what was paid for. `records` are absent for an attempt that was killed. */
  async finish(
    made: AttemptReport,
    folder: string,
    records: Record<string, unknown> | undefined,
    signal: AbortSignal,
  ): Promise<AttemptReport> {
    const { attempt, resources, saved, workspace } = this;
    const { assignment, logbook } = attempt;
    saved.folder = folder;
    if (records) saved.ending = { report: made, records };
    this.persist();
    return logbook.phase('deliver', async () => {
      const artifacts = new Artifacts(
        (name, source) => resources.hub.uploadArtifact(assignment, name, source, signal),
        logbook,
        signal,
      );
      workspace?.noteAnswer(made);
      const fault = await this.saveWork(artifacts, signal).then(() => undefined, messageOf);
      if (fault !== undefined && !workspace) logbook.say(`The agent's session was not saved: ${fault}`);
      let report = (await workspace?.conclude(made, fault, signal)) ?? made;
      for (const [name, value] of Object.entries(records ?? {})) await artifacts.saveJson(name, value);
      if (records && assignment.task.artifacts?.length)
        report = await saveTaskArtifacts(artifacts, assignment.task, this.placeOf(folder), report);
      return (await workspace?.publish(report, saved.story, signal)) ?? report;
    });
  }

  async cleanUp(): Promise<void> {
    const { executor, workspace, saved } = this;
    this.isOver = true;
    const mustStay = workspace?.needsCheckout;
    if (mustStay) await executor.folder.keep();
    try {
      if (saved.folder !== undefined) removeSaved(executor.folder);
    } catch {
      // The next start then delivers once more, which does no harm.
    }
    if (!mustStay) return executor.removeFolder();
    await executor.rest();
    await workspace.shrink();
    await executor.rest();
  }

  private placeOf(folder: string): { folder: string; fence?: Fence } {
    return { folder, fence: this.executor.sandbox?.fenceAround(folder) };
  }

  private async saveWork(artifacts: Artifacts, signal: AbortSignal): Promise<void> {
    const { checkpoints, workspace, attempt, resources } = this;
    await checkpoints?.stop();
    await (checkpoints ? checkpoints.save(signal, true) : workspace?.record(signal, true));
    if (!workspace?.final) return;
    const patch = { file: workspace.final.files.patch };
    if (checkpoints) return artifacts.warnOfSecrets(PATCH_ARTIFACT, patch);
    await resources.hub.uploadArtifact(attempt.assignment, PATCH_ARTIFACT, patch, signal);
    await artifacts.count(PATCH_ARTIFACT, patch);
  }

  private persist(): void {
    const { saved, resources, executor } = this;
    if (saved.folder === undefined || this.isOver) return;
    saved.ranMs = Math.round(resources.host.clock.monotonic() - this.startedAt);
    try {
      writeSaved(executor.folder, saved);
    } catch (error) {
      const { task_id } = saved.assignment;
      resources.host.logger.warn(
        { task_id, reason: messageOf(error) },
        'cannot note an attempt on disk; a restart would not deliver it',
      );
    }
  }
}

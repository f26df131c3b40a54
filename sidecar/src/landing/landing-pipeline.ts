// An attempt of a landing: merge onto the tip, check, record, push. If the branch has moved, it goes again.
import type { LandedSource, LandSpec, PendingPush, Story } from '../../../shared/src/landing.js';
import type { AttemptContext, Source } from '../../../shared/src/messages.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import type { Attempt, Pipeline } from '../attempt/attempt.js';
import { AttemptFailure, failedReport } from '../attempt/attempt-failure.js';
import { AttemptFolder } from '../execution/attempt-folder.js';
import { HubRefusal } from '../link/hub-api.js';
import { workMessage } from '../publishing/commit-message.js';
import type { ConfiguredRunner } from '../runners/runner.js';
import type { Resources } from '../steps/resources.js';
import { some } from '../steps/work-warnings.js';
import type { GitAccess } from '../workspace/git.js';
import { uploadLfs } from '../workspace/push.js';
import { findSecretInPush } from '../workspace/secret-scan.js';
import { admitLanding } from './admission.js';
import { planChecks } from './check-plan.js';
import { Judging } from './judging.js';
import { importParts, landedOnBranch, storyOfRest } from './landed-parts.js';
import { commitOnTip, mergeWork, pathsLeftOut } from './merge-work.js';
import { propose } from './propose.js';
import { LANDING_TRAILER, Remote } from './remote.js';
import { type Staged, stage } from './staging.js';

const ROUNDS = 5;

const short = (commit: string): string => commit.slice(0, 12);

export class LandingPipeline implements Pipeline {
  readonly logLevel = 'info';
  readonly hasDelivery = false;
  private readonly land: LandSpec;
  private readonly configured: ConfiguredRunner;
  private readonly access: GitAccess;
  private readonly remote: Remote;
  /** Apart from the attempt's own, which each suite of checks makes anew. */
  private readonly folder: AttemptFolder;
  private judging?: Judging;
  private branch?: string;
  /** What the hub has on record. */
  private pending?: PendingPush;

  /** Throws if this sidecar does not take the landing. */
  constructor(
    private readonly attempt: Attempt,
    private readonly resources: Resources,
  ) {
    const { land, configured, access, repo } = admitLanding(attempt, resources);
    this.land = land;
    this.configured = configured;
    this.access = access;
    this.remote = new Remote(access, resources.host, repo);
    const { task_id, generation } = attempt.assignment;
    this.folder = AttemptFolder.of(resources.host.dataDir, { task_id: `${task_id}-stage`, generation });
  }

  async run(): Promise<AttemptReport> {
    const { assignment, signal, logbook } = this.attempt;
    try {
      const context = await this.resources.hub.context(assignment, signal);
      if (this.land.pull_request) return await this.propose(context);
      return await this.landInRounds(context);
    } catch (error) {
      const { branch, judging } = this;
      const landing = branch === undefined ? undefined : { branch, commit: null };
      const report = failedReport(error);
      if (!signal.aborted) logbook.say(report.failure?.message.split('\n')[0] ?? '');
      return { ...report, result: { landing, verification: judging?.verification } };
    } finally {
      await this.folder.remove(this.resources.host.processes);
    }
  }

  async deliver(report: AttemptReport): Promise<AttemptReport> {
    return report;
  }

  private async propose(context: AttemptContext): Promise<AttemptReport> {
    return propose(this.attempt, this.resources, this.land, context, await this.stage(context));
  }

  private async landInRounds(context: AttemptContext): Promise<AttemptReport> {
    this.pending = context.pending_push;
    this.branch = this.pending?.branch;
    const arrived = await this.look();
    if (arrived) return this.landed(arrived);
    for (let round = 1; round <= ROUNDS; round++) {
      if (round > 1) {
        this.attempt.logbook.say(`${this.branch} has moved, so the landing goes again (${round} of ${ROUNDS}).`);
        this.judging = undefined;
      }
      const report = await this.tryRound(context);
      if (report) return report;
    }
    throw new AttemptFailure(
      'branch_moved',
      `Nothing landed: ${this.branch} moved during each of ${ROUNDS} rounds of checks.`,
    );
  }

  /** Nothing if the branch has moved. */
  private async tryRound(context: AttemptContext): Promise<AttemptReport | undefined> {
    const { logbook } = this.attempt;
    const staged = await this.stage(context);
    const { clone, branch, tip } = staged;
    if (this.pending && this.pending.parent !== tip) return this.afterLook();
    const isForced = this.land.force === true;
    const landed = await landedOnBranch(staged, context.landed ?? [], isForced);
    const parts = await importParts(this.attempt, this.resources.hub, staged, { ...context, landed });
    const tree = await mergeWork(staged, parts, isForced);
    if (parts.length > 0) this.tellOfParts(landed, await pathsLeftOut(staged, tree));
    if (tree === (await clone.git.treeOf(tip)))
      return this.wasThere(landed.find(({ source }) => source === 0)?.commit ?? tip);
    const commit = await this.commit(staged, tree, storyOfRest(context.story as Story, context, landed));
    logbook.say(`Merged onto ${branch} at ${short(tip)}, as ${short(commit)}.`);
    if (this.pending?.tree === tree)
      logbook.say('An earlier attempt has checked these very files, so the push follows at once.');
    else await this.check(staged, commit, context);
    return logbook.phase('push', () => this.push(staged, { branch, commit, tree, parent: tip }));
  }

  private tellOfParts(landed: readonly LandedSource[], leftOut: readonly string[]): void {
    const { logbook } = this.attempt;
    const commits = some([...new Set(landed.map(({ commit }) => short(commit)))]);
    logbook.say(`A part has landed as ${commits}, so only the rest lands.`);
    if (leftOut.length === 0) return;
    const cause = `they are of a step that landed as ${commits}, and ${this.branch} has undone them since`;
    logbook.warn('changes_left_out', `The diff's changes to ${some(leftOut)} stay out: ${cause}.`);
  }

  private stage({ sources = [] }: AttemptContext): Promise<Staged> {
    const { attempt, resources, access, remote, land } = this;
    const onBranch = (branch: string): void => {
      this.branch = branch;
      if (!land.pull_request) resources.policies.requireLand(remote.repo, branch);
    };
    const named = this.branch ?? land.onto ?? attempt.assignment.task.workspace?.ref;
    const request = { attempt, resources, access, remote, named, onBranch, folder: this.folder };
    return attempt.logbook.phase('checkout', () => stage({ ...request, source: sources[0] as Source }));
  }

  private async commit(staged: Staged, tree: string, story: Story): Promise<string> {
    const { assignment, logbook } = this.attempt;
    const { git } = staged.clone;
    const message = workMessage(story, logbook.masker, {
      'Muster-Task': this.land.task_id,
      [LANDING_TRAILER]: assignment.task_id,
    });
    const commit = await commitOnTip(staged, tree, message, this.resources.host.clock.now());
    const secret = await findSecretInPush(git, logbook.masker, [commit, `^${staged.tip}`], staged.lfs);
    if (secret === undefined) return commit;
    throw new AttemptFailure(
      'landing_refused',
      `Nothing landed, because the value of a secret variable is in ${secret}.`,
    );
  }

  private async check(staged: Staged, commit: string, { dependencies }: AttemptContext): Promise<void> {
    const { attempt, resources, configured } = this;
    const plan = await planChecks(attempt, staged, {
      commit,
      runner: configured.settings,
      work: dependencies[0]?.result,
    });
    this.judging = new Judging(attempt, resources, configured, staged);
    await this.judging.require(commit, plan);
  }

  private async push({ clone: { git }, folder, lfs }: Staged, push: PendingPush): Promise<AttemptReport | undefined> {
    const { remote, access } = this;
    await uploadLfs({
      online: git,
      repo: remote.repo,
      commit: push.commit,
      lfs,
      gate: access.gate,
      trusted: push.parent,
      scratch: (name) => folder.file(name),
    });
    const hasRival = this.pending !== undefined;
    await this.record(push);
    const fault = await remote.push(git, push);
    if (!fault) return this.landed(push.commit);
    const report = await this.afterLook();
    const hasMoved = this.pending === undefined;
    if (report || hasMoved) return report;
    // What holds the branch's lock may be an earlier attempt's push.
    if (fault.kind === 'refused' || (fault.kind === 'locked' && !hasRival)) await this.record(null);
    throw fault.failure;
  }

  private async afterLook(): Promise<AttemptReport | undefined> {
    const arrived = await this.look();
    return arrived === undefined ? undefined : this.landed(arrived);
  }

  /** Resolves to the commit, if the push on record has arrived. It stays on record for as long as it still could. */
  private async look(): Promise<string | undefined> {
    const { pending, attempt } = this;
    if (!pending) return undefined;
    const { tip, arrived } = await this.remote.look(attempt.logbook, attempt.assignment.task_id, pending);
    if (!arrived && tip !== pending.parent) await this.record(null);
    return arrived;
  }

  private async record(push: PendingPush | null): Promise<void> {
    const { assignment, signal } = this.attempt;
    await this.resources.hub.recordPush(assignment, push, signal).catch((error: unknown) => {
      throw error instanceof HubRefusal
        ? new AttemptFailure('landing_refused', `Nothing landed. ${error.message}`)
        : error;
    });
    this.pending = push ?? undefined;
  }

  private landed(commit: string): AttemptReport {
    return this.completed(commit, `Landed on ${this.branch} as ${short(commit)}.`);
  }

  private wasThere(commit: string): AttemptReport {
    return this.completed(commit, `${this.branch} has this work already, at ${short(commit)}, so nothing was pushed.`);
  }

  private completed(commit: string, output: string): AttemptReport {
    this.attempt.logbook.say(output);
    const landing = { branch: this.branch as string, commit };
    return { outcome: 'completed', result: { output, landing, verification: this.judging?.verification } };
  }
}

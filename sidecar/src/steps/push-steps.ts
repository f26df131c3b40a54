// The steps that take a task's work to a branch, and to a pull request.
import { workSources } from '../../../shared/src/chains.js';
import { SPELLED_OUT } from '../../../shared/src/git-names.js';
import type { Story } from '../../../shared/src/landing.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { AttemptReport, TaskResult } from '../../../shared/src/result.js';
import { pushesOwnCommits, pushesWork, taskBranch } from '../../../shared/src/task-rules.js';
import type { Assignment, Attempt } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { ForgeAccess } from '../forge/connection.js';
import { type Authorship, type Destination, NamedBranch } from '../publishing/named-branch.js';
import { pushOwnBranch } from '../publishing/own-branch.js';
import { destinationOf, requireForge, syncPullRequest } from '../publishing/pull-request.js';
import { refuseIfReserved } from '../publishing/reserved-branch.js';
import { storyAfter } from '../publishing/story.js';
import type { ForgeSettings } from '../settings/forge-settings.js';
import type { Recording } from '../workspace/packing.js';
import { attemptCommits, hasWorkToPush, outgoingOf } from '../workspace/push.js';
import type { Surroundings } from '../workspace/snapshot.js';
import { locateRepo } from '../workspace/source-repository.js';
import type { Resources } from './resources.js';

const branchOf = ({ task, task_id }: Assignment): string => task.workspace?.branch ?? taskBranch(task_id);

/** Throws `invalid_task` for a push or a pull request that this sidecar would refuse, before anything is paid for. */
export function admitPush(assignment: Assignment, { policies, host }: Resources): void {
  const { workspace } = assignment.task;
  if (!workspace || !pushesWork(assignment.task)) return;
  const repo = locateRepo(workspace.repo, host.startFolder);
  policies.requirePush(repo, branchOf(assignment));
  // What other work builds on is known only from the hub's story.
  if (workSources(assignment.task).length === 0)
    refuseIfReserved(branchOf(assignment), [assignment.task_id], 'invalid_task');
  if (workspace.pull_request) requireForge(policies, repo, branchOf(assignment), host.name);
}

/** What fails here is a warning, since the hub has the work by now. */
export class PushSteps {
  private readonly branch: string;
  private readonly story: Story;

  /** `told` is the hub's story of the thread. */
  constructor(
    private readonly attempt: Attempt,
    private readonly resources: Resources,
    private readonly around: Surroundings,
    private readonly report: AttemptReport,
    told: Story | undefined,
  ) {
    this.branch = branchOf(attempt.assignment);
    this.story = storyAfter(attempt.assignment, report, told);
  }

  async publish(final: Recording): Promise<Partial<Pick<TaskResult, 'branch' | 'pull_request'>>> {
    const { branch, attempt } = this;
    const commit = await this.push(final).catch((error: unknown) => this.warn('push_failed', error));
    if (commit === undefined) return {};
    attempt.logbook.say(`Pushed to ${branch}.`);
    if (!attempt.assignment.task.workspace?.pull_request) return { branch };
    const url = await this.propose(commit).catch((error: unknown) => this.warn('pull_request_failed', error));
    return { branch, pull_request: url };
  }

  private async push(final: Recording): Promise<string | undefined> {
    const { around, branch, story, resources } = this;
    const { assignment, logbook } = this.attempt;
    const { task } = assignment;
    // The settings may have changed over a restart.
    resources.policies.requirePush(around.checkout.repo, branch);
    // Work that came among the local changes is left out with them, which must not read as its removal.
    const held = task.local_changes?.holds_work_of;
    const sources = held ? (task.starts_from ?? []) : [...new Set([...(story.sources ?? []), ...workSources(task)])];
    const by: Authorship = {
      attempt: assignment,
      story: { ...story, pushed: await this.pushed() },
      sources,
      now: around.now,
    };
    if (!pushesOwnCommits(task)) {
      logbook.say(`Pushing to ${branch}.`);
      const commit = await new NamedBranch(
        await outgoingOf(around, final),
        branch,
        by,
        await this.destination(),
      ).push();
      if (commit !== undefined) return commit;
    } else if (await hasWorkToPush(around, final.snapshot)) {
      logbook.say(`Pushing to ${branch}.`);
      return pushOwnBranch(await outgoingOf(around, final), branch, by, () => this.ownCommits());
    } else if (around.checkout.branches?.includes(`refs/heads/${branch}`)) {
      logbook.warn(
        'branch_outdated',
        `This attempt changed nothing, and ${branch} still has the work of an earlier one.`,
      );
    }
    logbook.say('Nothing changed, so nothing was pushed.');
    return undefined;
  }

  /** A fresh retry of a first step has had no story from the hub. */
  private async pushed(): Promise<Story['pushed']> {
    const { assignment } = this.attempt;
    const { has_context, checkpoints, generation, task } = assignment;
    if (has_context || !checkpoints || generation === 1 || pushesOwnCommits(task)) return this.story.pushed;
    return (await this.resources.hub.context(assignment, this.around.access.signal)).story?.pushed;
  }

  /** An agent that commits under the machine's own name cannot be told from a person by its commits alone. */
  private async ownCommits(): Promise<string[]> {
    const { around, attempt, resources } = this;
    const { assignment } = attempt;
    const context = assignment.checkpoints ? await resources.hub.context(assignment, around.access.signal) : undefined;
    return [...(context?.own_commits ?? []), ...(await attemptCommits(around))];
  }

  private forgeAccess(settings: ForgeSettings): ForgeAccess {
    const { logbook } = this.attempt;
    return { settings, host: this.resources.host, signal: this.around.access.signal, say: (line) => logbook.say(line) };
  }

  /** A task that asks for no pull request may still push to the branch of one. */
  private async destination(): Promise<Destination | undefined> {
    const { branch, story } = this;
    const { repo } = this.around.checkout;
    const settings = this.resources.policies.forgeOf(repo);
    const opens = this.attempt.assignment.task.workspace?.pull_request === true;
    return (
      settings &&
      destinationOf(this.forgeAccess(settings), { repo, branch, story, base: await this.baseBranch() }, opens)
    );
  }

  private async propose(commit: string): Promise<string> {
    const { branch, story, report } = this;
    const { logbook } = this.attempt;
    const { host, policies } = this.resources;
    const { repo } = this.around.checkout;
    const settings = requireForge(policies, repo, branch, host.name);
    const warnings = [...(report.result?.warnings ?? []), ...logbook.pendingWarnings];
    const { url, sentence } = await syncPullRequest(
      this.forgeAccess(settings),
      {
        ...{ repo, branch, commit, story, base: await this.baseBranch(), isAskedFor: false },
        result: { verification: report.result?.verification, warnings },
        isPartial: report.outcome === 'partial_pass',
      },
      logbook.masker,
    );
    logbook.say(sentence);
    return url;
  }

  /** Nothing if the work began on a tag, a commit or the default branch. */
  private async baseBranch(): Promise<string | undefined> {
    const { checkout, mirror } = this.around;
    if (checkout.ref === null) return undefined;
    const refs = await mirror.refs();
    return [checkout.ref, checkout.ref.replace(SPELLED_OUT, '')].find((name) => refs.has(`refs/heads/${name}`));
  }

  private warn(code: 'push_failed' | 'pull_request_failed', error: unknown): undefined {
    const { task, task_id } = this.attempt.assignment;
    // A conflict has its own advice, and would only come again.
    const isConflict = error instanceof AttemptFailure && error.failure.code === 'merge_conflict';
    const again = `\nThe work is kept, and "muster land --pr ${task_id}" tries again.`;
    this.attempt.logbook.warn(code, messageOf(error) + (task.workspace?.pull_request && !isConflict ? again : ''));
    return undefined;
  }
}

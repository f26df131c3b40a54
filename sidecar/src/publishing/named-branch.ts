// A named branch only grows. Each step adds one commit of Muster's whose files are exactly its work, on top of the
// commit of the step before. What others have added is merged with that, so it never looks like a change of the work's.
// Once a person has rewritten that commit or merged it away, a step replays only what the thread has changed since.
import type { PushedWork, Story } from '../../../shared/src/landing.js';
import type { AttemptRef } from '../../../shared/src/messages.js';
import { taskBranch } from '../../../shared/src/task-rules.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { fetchRef, fetchTip, type Outgoing, pushBranch } from '../workspace/push.js';
import {
  type BranchCommit,
  commitsOn,
  latestOf,
  type Replay,
  refuseIfLate,
  trailersOf,
  type WorkCommits,
} from './branch-history.js';
import { workMessage } from './commit-message.js';
import { inert } from './inert-text.js';
import { refuseIfReserved } from './reserved-branch.js';
import { WorkFiles } from './work-files.js';

export interface Authorship {
  /** The attempt that made the work. Its task is the last step of `story`. */
  attempt: AttemptRef;
  story: Story;
  /** The tasks outside the thread whose work it started from, oldest first. */
  sources: readonly string[];
  now: number;
  /** A maintainer has asked for the user's local changes to be pushed too. */
  withLocalChanges?: boolean;
}

/** Where the branch's commits are bound for. Each answer may cost a call to the forge. */
export interface Destination {
  /** The branch's pull requests that have been merged, and the branch that each went into. */
  merged(): Promise<{ url: string; base: string }[]>;
  /** The base of its pull request, as a full ref or `HEAD`. Nothing if it has none, and will get none. */
  target(exists: boolean): Promise<string | undefined>;
}

/** What a step's commit goes on. */
interface Footing {
  /** Muster's commits whose work this one takes over, or else the commit that it is replayed on. */
  parents: string[];
  bases: string[];
  replay?: Replay;
  /** The last task whose work is there already. */
  after?: string;
}

const AFRESH: Footing = { parents: [], bases: [] };

export class NamedBranch {
  private readonly files: WorkFiles;
  /** The tasks whose work this one holds, oldest first, and itself. */
  private readonly line: string[];

  constructor(
    private readonly outgoing: Outgoing,
    private readonly branch: string,
    private readonly by: Authorship,
    private readonly destination?: Destination,
  ) {
    this.files = new WorkFiles(outgoing, branch, by.attempt.task_id, by.now);
    const steps = by.story.steps.map(({ task_id }) => task_id);
    this.line = [...by.sources.filter((id) => !steps.includes(id)), ...steps];
  }

  /** Resolves to the branch's commit, or to nothing if the work is no change at all. A repeat adds nothing. */
  async push(): Promise<string | undefined> {
    const { outgoing, branch } = this;
    // The task that it is named after may have been purged since.
    if (!this.by.story.pushed?.length) refuseIfReserved(branch, this.line, 'push_refused');
    return pushBranch(outgoing, branch, await fetchTip(outgoing, branch), async (tip) => {
      const commit = await this.plan(tip);
      if (commit !== undefined) await this.refuseForeignBase(commit, tip);
      return commit;
    });
  }

  async plan(tip: string | undefined): Promise<string | undefined> {
    const { outgoing, branch, by } = this;
    const { git, base } = outgoing;
    if (tip === undefined) return this.planAnew();
    const history = await commitsOn(git, tip, [base]);
    refuseIfLate(history, by.attempt, branch);
    this.refuseIfFollowed(history);
    if (await this.isPlainPush(tip, history)) return this.commitWork(AFRESH, []);
    if (this.isRewrittenRepeat(history)) return tip;
    const own = await this.commitWork(await this.footingOn(tip, history), history);
    if (own === undefined || (await git.isAncestor(tip, own))) return own;
    if (await git.isAncestor(own, tip)) return tip;
    const message = `Merge the latest work into ${inert(branch)}`;
    return git.commit(await this.files.merged(tip, own), [tip, own], message, by.now);
  }

  /** A branch that was deleted gets all of the work again, but for what a pull request has merged. */
  private async planAnew(): Promise<string | undefined> {
    const { git, base } = this.outgoing;
    const proposed = this.by.story.pushed?.filter(({ pull_request }) => pull_request) ?? [];
    const merged = (proposed.length > 0 && (await this.destination?.merged())) || [];
    const pullOf = (work?: PushedWork) => merged.find(({ url }) => url === work?.pull_request);
    const last = proposed.findLast(pullOf);
    const into = pullOf(last)?.base;
    if (!last || into === undefined) return this.commitWork(AFRESH, []);
    const onto = await fetchTip(this.outgoing, into);
    if (onto === undefined) {
      throw new AttemptFailure(
        'push_refused',
        `Nothing was pushed: ${last.pull_request} was merged into ${into}, which is gone.`,
      );
    }
    const history = await commitsOn(git, onto, [base]);
    const footing = await this.replaying(onto, last.task_id, [{ onto, since: commitsOf(last, history) }], into);
    const own = await this.commitWork(footing, history);
    return own === onto ? undefined : own;
  }

  /**
   * Whether the branch has only what `push: true` put there for this thread. That is replaced, since a pull request
   * would bring the agent's own messages to the main branch, where they could close issues.
   */
  private async isPlainPush(tip: string, history: readonly BranchCommit[]): Promise<boolean> {
    const { git, commit } = this.outgoing;
    const owner = this.by.story.steps.find(({ task_id }) => this.branch === taskBranch(task_id));
    if (!owner || history.length === 0) return false;
    if (tip === commit) return true;
    const last = latestOf(history, owner.task_id);
    return last ? last.id === tip && last.bases.length === 0 : git.isAncestor(tip, commit);
  }

  /** A pull request must not be described by the checks of other files than it has. */
  private refuseIfFollowed(history: readonly BranchCommit[]): void {
    const { later_steps = [] } = this.by.story;
    const later = history.find(({ attempt }) => attempt && later_steps.includes(attempt.task_id))?.attempt?.task_id;
    if (later === undefined) return;
    throw new AttemptFailure(
      'landing_refused',
      `${this.branch} has the work of the later step ${later} too, so its pull request was left as it is. Run "muster land --pr ${later}", or follow that step up.`,
    );
  }

  /** This attempt has pushed before a crash, and a person has rewritten its commit since. */
  private isRewrittenRepeat(history: readonly BranchCommit[]): boolean {
    const { attempt: own, withLocalChanges } = this.by;
    const last = history.find(({ attempt }) => attempt?.task_id === own.task_id);
    return !withLocalChanges && last?.isMusters === false && last.attempt?.generation === own.generation;
  }

  private async footingOn(tip: string, history: readonly BranchCommit[]): Promise<Footing> {
    const { story, attempt } = this.by;
    const pushOf = (id: string): PushedWork | undefined => story.pushed?.find(({ task_id }) => task_id === id);
    const there = this.line.filter((id) => pushOf(id) ?? latestOf(history, id));
    const last = there.at(-1);
    // A step's commit has taken over from all before it. The sources of a chain may be side by side.
    const taken = story.steps.some(({ task_id }) => task_id === last) ? there.slice(-1) : there;
    for (const id of taken.toReversed()) {
      const [pushed, commit] = [pushOf(id), latestOf(history, id)];
      const since = pushed && commitsOf(pushed, history);
      const generation = commit?.attempt?.generation ?? 0;
      // An attempt that made the same files as the one before it has added no commit.
      const isIntact = commit !== undefined && commit === history.find((each) => each.attempt?.task_id === id);
      if (since && generation < pushed.generation && (!isIntact || (await this.has(Object.values(since))))) {
        return this.replaying(tip, id, [{ onto: tip, since }]);
      }
      if (!commit?.replay) continue;
      // A retry starts from where the earlier attempt did, and so replaces its changes.
      const isBuiltOn = since && id !== attempt.task_id && generation === pushed.generation;
      return this.replaying(commit.id, id, [...(isBuiltOn ? [{ onto: commit.id, since }] : []), commit.replay]);
    }
    const commits = taken.flatMap((id) => latestOf(history, id) ?? []);
    return { parents: commits.map(({ id }) => id), bases: commits.flatMap(({ bases }) => bases), after: last };
  }

  private async has(commits: readonly string[]): Promise<boolean> {
    for (const commit of commits) if (!(await this.outgoing.git.commitOf(commit))) return false;
    return true;
  }

  /** By the first of `ways` whose commits are here. `place` is the branch that has `parent`. */
  private async replaying(
    parent: string,
    after: string,
    ways: readonly Replay[],
    place = this.branch,
  ): Promise<Footing> {
    const { git, base } = this.outgoing;
    for (const replay of ways) {
      const isHere = await this.has([replay.onto, ...Object.values(replay.since)]);
      if (isHere) return { parents: [parent], bases: [], replay, after };
    }
    // The agent has seen all that is there, and its own diff is the change.
    if (await git.isAncestor(parent, base)) return { ...AFRESH, after };
    throw new AttemptFailure(
      'merge_conflict',
      `Nothing was pushed: what task ${after} pushed to ${this.branch} has been rewritten or merged since, and this work does not build on it, so Muster cannot tell what is new. Run "muster follow-up ${this.by.attempt.task_id}" with ${place} as --ref, and check its diff.`,
    );
  }

  private async commitWork(footing: Footing, history: readonly BranchCommit[]): Promise<string | undefined> {
    const { outgoing, files } = this;
    const { git, base, from, commit, masker } = outgoing;
    const { attempt, story, now } = this.by;
    const { replay, after } = footing;
    const local = this.localChangesKept(history);
    let tree = await files.withoutLocalChanges({ base, from: local ? base : from, commit });
    let bases = [base];
    // A base that the replayed work had already may be a commit that a person has since taken off the branch.
    const bringsBase = !replay || !(await git.isAncestor(base, replay.since.base));
    if (replay) tree = await files.replayed(tree, replay, bringsBase);
    // An earlier commit may build on a newer base, whose changes this one would otherwise undo.
    for (const other of footing.bases) {
      if (await git.isAncestor(other, base)) continue;
      tree = await files.merged(other, await git.commit(tree, bases, 'The work', now));
      bases = await git.independent([...bases, other]);
    }
    const parents = await git.independent([...footing.parents, ...(bringsBase ? bases : [])]);
    const [first = base] = parents;
    const isSame = parents.length === 1 && tree === (await git.treeOf(first));
    if (isSame) return footing.parents[0] && (replay ? footing.parents[0] : first);
    // A later attempt of one task tells that task again.
    const told = story.steps.findIndex(({ task_id }) => task_id === after) + 1;
    const steps = story.steps.slice(Math.min(told, story.steps.length - 1));
    const trailers = trailersOf(attempt, { bases, replay, local });
    return git.commit(tree, parents, workMessage({ ...story, steps }, masker, trailers), now);
  }

  /** Once a maintainer has put them on the branch they stay there. Others need that word again. */
  private localChangesKept(history: readonly BranchCommit[]): string | undefined {
    const { local } = this.outgoing;
    if (local === undefined || this.by.withLocalChanges) return local;
    const kept = history.find((commit) => commit.local && this.line.includes(commit.attempt?.task_id ?? ''))?.local;
    if (kept === undefined || kept === local) return kept;
    throw new AttemptFailure(
      'merge_conflict',
      `Nothing was pushed: ${this.branch} has other local changes than this work began with. "muster land --pr --local-changes ${this.by.attempt.task_id}" replaces them.`,
    );
  }

  /** A base may be anybody's branch, with messages that a forge would act on when the pull request is merged. */
  private async refuseForeignBase(commit: string, tip: string | undefined): Promise<void> {
    const { git, base } = this.outgoing;
    if ((tip && (await git.isAncestor(base, tip))) || !(await git.isAncestor(base, commit))) return;
    const target = await this.destination?.target(tip !== undefined);
    if (target === undefined) return;
    const targetTip = await fetchRef(this.outgoing, target);
    if (targetTip && (await git.isAncestor(base, targetTip))) return;
    const name = target === 'HEAD' ? 'the default branch' : target.replace('refs/heads/', '');
    throw new AttemptFailure(
      'merge_conflict',
      `Nothing was pushed: the work builds on ${base.slice(0, 12)}, which neither ${this.branch} nor ${name} has, so the pull request would bring along commits that are not this task's. Run "muster follow-up ${this.by.attempt.task_id}" with ${name} as --ref.`,
    );
  }
}

/** Local changes that were pushed count as part of the work. */
function commitsOf({ base_commit: base, commit, local }: PushedWork, history: readonly BranchCommit[]): WorkCommits {
  const isLeftOut = local && !history.some((each) => each.local === local.sent);
  return { base, commit, from: isLeftOut ? local.commit : base };
}

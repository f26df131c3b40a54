// A named branch only grows. Each step adds one commit of Muster's whose files are exactly its work, on top of the
// commit of the step before. What others have added is merged with that, so it never looks like a change of the work's.
import type { Story } from '../../../shared/src/landing.js';
import { LIMITS } from '../../../shared/src/limits.js';
import type { AttemptRef } from '../../../shared/src/messages.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { fetchTip, type Outgoing, pushBranch } from '../workspace/push.js';
import { mergeTrees } from '../workspace/tree-merge.js';
import { type BranchCommit, commitsOn, latestOf, refuseIfLate, trailersOf } from './branch-history.js';
import { workMessage } from './commit-message.js';
import { inert } from './inert-text.js';

export interface Authorship {
  /** The attempt that made the work. Its task is the last step of `story`. */
  attempt: AttemptRef;
  story: Story;
  /** The tasks outside the thread whose work it started from. */
  sources: readonly string[];
  now: number;
}

const listed = (paths: readonly string[]): string =>
  paths.slice(0, LIMITS.conflictsNamed).join(', ') + (paths.length > LIMITS.conflictsNamed ? ', and more' : '');

export class NamedBranch {
  constructor(
    private readonly outgoing: Outgoing,
    private readonly branch: string,
    private readonly by: Authorship,
  ) {}

  /** Resolves to the branch's commit, or to nothing if the work is no change at all. A repeat adds nothing. */
  async push(): Promise<string | undefined> {
    const { outgoing, branch } = this;
    return pushBranch(outgoing, branch, await fetchTip(outgoing, branch), (tip) => this.plan(tip));
  }

  async plan(tip: string | undefined): Promise<string | undefined> {
    const { outgoing, branch, by } = this;
    const { git, base } = outgoing;
    if (tip === undefined) return this.commitWork([]);
    const history = await commitsOn(git, tip, [base]);
    refuseIfLate(history, by.attempt, branch);
    if (await this.isPlainPush(tip, history)) return this.commitWork([]);
    const own = await this.commitWork(history);
    if (own === undefined || (await git.isAncestor(tip, own))) return own;
    if (await git.isAncestor(own, tip)) return tip;
    const message = `Merge the latest work into ${inert(branch)}`;
    return git.commit(await this.merge(tip, own), [tip, own], message, by.now);
  }

  /**
   * Whether the branch has only what `push: true` put there for this thread. That is replaced, since a pull request
   * would bring the agent's own messages to the main branch, where they could close issues.
   */
  private async isPlainPush(tip: string, history: readonly BranchCommit[]): Promise<boolean> {
    const { git, commit } = this.outgoing;
    const owner = this.by.story.steps.find(({ task_id }) => this.branch === `muster/${task_id}`);
    if (!owner || history.length === 0) return false;
    if (tip === commit) return true;
    const last = latestOf(history, owner.task_id);
    return last ? last.id === tip && last.bases.length === 0 : git.isAncestor(tip, commit);
  }

  /** The commits whose work this one has taken over, and the steps that are new since then. */
  private predecessors(history: readonly BranchCommit[]): { commits: BranchCommit[]; steps: Story['steps'] } {
    const { story, sources } = this.by;
    const ofSteps = story.steps.map(({ task_id }) => latestOf(history, task_id));
    const last = ofSteps.findLastIndex(Boolean);
    const commits = last >= 0 ? [ofSteps[last]] : sources.map((taskId) => latestOf(history, taskId));
    // A later attempt of one task tells that task again.
    const steps = story.steps.slice(Math.min(last + 1, story.steps.length - 1));
    return { commits: commits.filter((commit) => commit !== undefined), steps };
  }

  private async commitWork(history: readonly BranchCommit[]): Promise<string | undefined> {
    const { git, base, masker } = this.outgoing;
    const { attempt, story, now } = this.by;
    const { commits, steps } = this.predecessors(history);
    let tree = await this.withoutLocalChanges();
    let bases = [base];
    // An earlier commit may build on a newer base, whose changes this one would otherwise undo.
    for (const other of commits.flatMap((commit) => commit.bases)) {
      if (await git.isAncestor(other, base)) continue;
      tree = await this.merge(other, await git.commit(tree, bases, 'The work', now));
      bases = await git.independent([...bases, other]);
    }
    const parents = await git.independent([...commits.map(({ id }) => id), ...bases]);
    const [first = base] = parents;
    if (parents.length === 1 && tree === (await git.treeOf(first))) return commits.length > 0 ? first : undefined;
    return git.commit(tree, parents, workMessage({ ...story, steps }, masker, trailersOf(attempt, bases)), now);
  }

  private async withoutLocalChanges(): Promise<string> {
    const { git, base, from, commit } = this.outgoing;
    if ((await git.treeOf(from)) === (await git.treeOf(base))) return git.treeOf(commit);
    const onLocal = async (files: string): Promise<string> =>
      git.commit(await git.treeOf(files), [from], 'A side', this.by.now);
    const need = "the user's local changes must be taken out of the work";
    const { tree, conflicts } = await mergeTrees(git, await onLocal(base), await onLocal(commit), need);
    if (conflicts.length === 0) return tree;
    throw new AttemptFailure(
      'merge_conflict',
      `Nothing was pushed: the work builds on the user's local changes in ${listed(conflicts)}, so it cannot go without them. "muster land --pr --local-changes ${this.by.attempt.task_id}" pushes both.`,
    );
  }

  private async merge(theirs: string, own: string): Promise<string> {
    const { outgoing, branch, by } = this;
    const { tree, conflicts } = await mergeTrees(outgoing.git, theirs, own, `the work must be merged with ${branch}`);
    if (conflicts.length === 0) return tree;
    throw new AttemptFailure(
      'merge_conflict',
      `Nothing was pushed: the work conflicts with other commits on ${branch} in ${listed(conflicts)}. To have the agent merge them, run "muster follow-up ${by.attempt.task_id}" with that branch as --ref.`,
    );
  }
}

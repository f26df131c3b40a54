// The files that a step's commit on a named branch should have.
import { LIMITS } from '../../../shared/src/limits.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { shown } from '../workspace/git.js';
import type { Outgoing } from '../workspace/push.js';
import { type MergedTree, mergeTrees } from '../workspace/tree-merge.js';
import { diffEntries, editTree, entryEdit } from '../workspace/trees.js';
import type { Replay, WorkCommits } from './branch-history.js';

const listed = (paths: readonly string[]): string =>
  paths.slice(0, LIMITS.conflictsNamed).join(', ') + (paths.length > LIMITS.conflictsNamed ? ', and more' : '');

/** Each method resolves to a tree, or throws `merge_conflict`. */
export class WorkFiles {
  constructor(
    private readonly outgoing: Outgoing,
    private readonly branch: string,
    private readonly taskId: string,
    private readonly now: number,
  ) {}

  async withoutLocalChanges({ base, from, commit }: WorkCommits): Promise<string> {
    const { git } = this.outgoing;
    const [ofBase, ofFrom, ofWork] = [await git.treeOf(base), await git.treeOf(from), await git.treeOf(commit)];
    if (ofFrom === ofBase) return ofWork;
    const need = "the user's local changes must be taken out of the work";
    const { tree, conflicts } = await this.threeWay(ofFrom, ofBase, ofWork, need);
    if (conflicts.length === 0) return tree;
    throw new AttemptFailure(
      'merge_conflict',
      `Nothing was pushed: the work builds on the user's local changes in ${listed(conflicts)}, so it cannot go without them. "muster land --pr --local-changes ${this.taskId}" pushes both.`,
    );
  }

  async merged(theirs: string, own: string): Promise<string> {
    return this.clean(await mergeTrees(this.outgoing.git, theirs, own, this.need));
  }

  /** `work` is a tree on the outgoing base. `bringsBase` says whether the result should have that base's changes too. */
  async replayed(work: string, { onto, since }: Replay, bringsBase: boolean): Promise<string> {
    const { git, base } = this.outgoing;
    // Both are put on both bases, so that they differ only by what the thread has done.
    const before = await this.onNewBase(await this.withoutLocalChanges(since), since.base);
    const isNewer = await git.isAncestor(since.base, base);
    const after = isNewer ? work : await this.merged(since.base, await this.commit(work, [base]));
    const target = bringsBase ? await this.merged(onto, base) : await git.treeOf(onto);
    return this.clean(await this.threeWay(before, target, after, this.need));
  }

  /** Where the two conflict, the agent has chosen with the new base before it, so that base's file is what it changed. */
  private async onNewBase(files: string, oldBase: string): Promise<string> {
    const { git, base, scratch } = this.outgoing;
    if (await git.isAncestor(base, oldBase)) return files;
    const { tree, conflicts } = await mergeTrees(git, base, await this.commit(files, [oldBase]), this.need);
    if (conflicts.length === 0) return tree;
    const marked = (await diffEntries(git, tree, base)).filter(({ path }) => conflicts.includes(shown(path)));
    const edits = marked.map(({ path, now }) => entryEdit(path, now));
    return editTree(git, scratch('replay.index'), tree, edits);
  }

  private async threeWay(common: string, first: string, second: string, need: string): Promise<MergedTree> {
    const root = await this.commit(common, []);
    return mergeTrees(this.outgoing.git, await this.commit(first, [root]), await this.commit(second, [root]), need);
  }

  private commit(tree: string, parents: readonly string[]): Promise<string> {
    return this.outgoing.git.commit(tree, parents, 'A side', this.now);
  }

  private get need(): string {
    return `the work must be merged with ${this.branch}`;
  }

  private clean({ tree, conflicts }: MergedTree): string {
    if (conflicts.length === 0) return tree;
    throw new AttemptFailure(
      'merge_conflict',
      `Nothing was pushed: the work conflicts with other commits on ${this.branch} in ${listed(conflicts)}. To have the agent merge them, run "muster follow-up ${this.taskId}" with that branch as --ref, or with the pull request's base if it has been merged.`,
    );
  }
}

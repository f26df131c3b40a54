// Makes the one commit that would put the staged work on its branch.
import { LIMITS } from '../../../shared/src/limits.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { some } from '../steps/work-warnings.js';
import { type Git, type GitPath, shown } from '../workspace/git.js';
import { Merger } from '../workspace/merging.js';
import { diffEntries } from '../workspace/trees.js';
import type { LandedPart } from './landed-parts.js';
import type { Staged } from './staging.js';

const pathsBetween = async (git: Git, from: string, to: string): Promise<GitPath[]> =>
  (await diffEntries(git, from, to)).map(({ path }) => path);

/** A landed step has another commit on the branch than in the work, so git would merge it a second time. */
async function withLanded({ clone, from }: Staged, parts: readonly LandedPart[]): Promise<string> {
  let base = from;
  for (const part of parts) {
    const { commit, conflicts } = await new Merger(clone).merge(base, [part]);
    // It is then merged as if it had not landed, which at worst gives a conflict.
    if (conflicts.length === 0) base = commit;
  }
  return base;
}

/** Where the work has put back what a landed step had changed. Its patch has no line for that, so no reviewer saw it. */
async function undonePaths({ clone, from, commit }: Staged, landed: string): Promise<GitPath[]> {
  const merger = new Merger(clone);
  const withBoth = await merger.addYielding(commit, { base: from, commit: landed });
  const undone = await pathsBetween(clone.git, commit, withBoth);
  // Such a conflict is over a file that the work has removed, which its patch does show.
  return undone.filter((path) => !merger.conflicts.has(path));
}

/** The files of the patch that `tree` has as they were before it, since the branch has undone a step that had landed. */
export async function pathsLeftOut({ clone: { git }, from, commit }: Staged, tree: string): Promise<string[]> {
  const changed = new Set(await pathsBetween(git, from, tree));
  return (await pathsBetween(git, from, commit)).filter((path) => !changed.has(path)).map(shown);
}

/** The tree that the branch would have. Throws `merge_conflict`, and `undoes_landed` unless it `mayUndo`. */
export async function mergeWork(staged: Staged, parts: readonly LandedPart[], mayUndo: boolean): Promise<string> {
  const { clone, branch, tip } = staged;
  const { git } = clone;
  const base = await withLanded(staged, parts);
  const undone = mayUndo || base === staged.from ? [] : await undonePaths(staged, base);
  if (undone.length > 0) {
    throw new AttemptFailure(
      'undoes_landed',
      `Nothing landed: the work takes back changes of an earlier step that is on ${branch} already, in ${some(undone.map(shown))}, and its whole diff does not show that. If that is meant, land it with --force.`,
    );
  }
  const change = await git.commit(await git.treeOf(staged.commit), [base], 'The work', await git.newestTime([base]));
  const { commit, conflicts } = await new Merger(clone).merge(tip, [{ commit: change, base }]);
  if (conflicts.length === 0) return git.treeOf(commit);
  const paths = some(conflicts.map(shown), LIMITS.conflictsNamed);
  const hint =
    staged.from === staged.base ? '' : ' It may need the local changes that it started from: --local-changes.';
  throw new AttemptFailure('merge_conflict', `Nothing landed: the work conflicts with ${branch} in ${paths}.${hint}`);
}

/** Under the name of the sidecar's user, if git has one for it. */
export async function commitOnTip(
  { clone, tip }: Staged,
  tree: string,
  message: string,
  time: number,
): Promise<string> {
  const setting = async (key: string): Promise<string> => (await clone.git.try('config', key)).stdout.toString().trim();
  const [name, email] = [await setting('user.name'), await setting('user.email')];
  const identity = {
    GIT_AUTHOR_NAME: name,
    GIT_COMMITTER_NAME: name,
    GIT_AUTHOR_EMAIL: email,
    GIT_COMMITTER_EMAIL: email,
  };
  return (name && email ? clone.git.with(identity) : clone.git).commit(tree, [tip], message, time);
}

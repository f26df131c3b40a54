// Makes the one commit that would put the staged work on its branch.
import { LIMITS } from '../../../shared/src/limits.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { some } from '../steps/work-warnings.js';
import { shown } from '../workspace/git.js';
import { Merger } from '../workspace/merging.js';
import type { LandedPart } from './landed-parts.js';
import type { Staged } from './staging.js';

/** A landed step has another commit on the branch than in the work, so git would merge it a second time. */
async function withLanded({ clone, from }: Staged, parts: readonly LandedPart[]): Promise<string> {
  let base = from;
  for (const part of parts) {
    const { commit, conflicts } = await new Merger(clone).merge(base, [part]);
    // A nearer step has rewritten this one, and stands for it.
    if (conflicts.length === 0) base = commit;
  }
  return base;
}

/** The tree that the branch would have. `parts` are nearest first. Throws `merge_conflict`. */
export async function mergeWork(staged: Staged, parts: readonly LandedPart[]): Promise<string> {
  const { clone, branch, tip } = staged;
  const { git } = clone;
  const base = await withLanded(staged, parts);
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

// Muster's own merge of the work that an attempt starts from. The agent finds it committed, markers and all, so that
// no `git stash` or `git merge --abort` can drop a side of it unseen.
import type { Clone } from './checkout.js';
import { type Git, type GitPath, nulEnded } from './git.js';

const MARKER = '^(<{7,}|>{7,}) ';
const MERGE = ['merge', '--quiet', '--no-commit', '--no-ff', '--no-verify-signatures', '--allow-unrelated-histories'];
/** Whatever the user's settings say. */
const OWN_WAY = ['-c', 'merge.ff=true', '-c', 'merge.autoStash=false'];
export const MERGE_MESSAGE = 'Merge earlier work';

export interface Merged {
  commit: string;
  conflicts: GitPath[];
}

/** The files of `tree` that have other conflict markers than in each of `parents`, where some may be plain text. */
export async function filesWithMarkers(git: Git, tree: string, parents: readonly string[]): Promise<GitPath[]> {
  let marked: GitPath[] | undefined;
  for (const parent of parents) {
    const search = ['--pickaxe-regex', `-S${MARKER}`, '--diff-filter=d'];
    const differing = new Set(await git.records('diff-tree', '-r', '-z', '--name-only', ...search, parent, tree));
    marked = (marked ?? [...differing]).filter((path) => differing.has(path));
  }
  return marked ?? [];
}

export class Merger {
  private readonly conflicts = new Set<GitPath>();

  constructor(
    private readonly clone: Clone,
    private readonly now: number,
  ) {}

  /** One commit that holds all of `works`, which build on `base`, and also the commit `onto` if there is one. */
  async merge(works: readonly string[], base: string, onto: string | undefined): Promise<Merged> {
    const { git } = this.clone;
    if (onto === undefined || (await git.isAncestor(base, onto))) {
      return this.result(await this.mergeAll(onto === undefined ? works : [onto, ...works]));
    }
    // A merge would bring along the other people's commits of the branch that the work began on.
    const together = await git.commit(await git.treeOf(await this.mergeAll(works)), [base], MERGE_MESSAGE, this.now);
    const tree = await this.treeAfter(onto, 'cherry-pick', '--no-commit', together);
    return this.result(
      tree === (await git.treeOf(onto)) ? onto : await git.commit(tree, [onto], MERGE_MESSAGE, this.now),
    );
  }

  private result(commit: string): Merged {
    return { commit, conflicts: [...this.conflicts] };
  }

  private async mergeAll(commits: readonly string[]): Promise<string> {
    const { git } = this.clone;
    const [first = '', ...others] = await git.independent(commits);
    const parents = [first];
    let merged = first;
    for (const other of others) {
      const tree = await this.treeAfter(merged, ...MERGE, other);
      parents.push(other);
      merged = await git.commit(tree, parents, MERGE_MESSAGE, this.now);
    }
    return merged;
  }

  /** Runs a command that may stop at conflicts on `commit`, and takes the files as it leaves them. */
  private async treeAfter(commit: string, ...command: string[]): Promise<string> {
    const { git } = this.clone;
    await this.clone.switchTo(commit);
    const ran = await git.try(...OWN_WAY, ...command);
    const unmerged = (await git.records('ls-files', '-z', '--unmerged')).map((entry) =>
      entry.slice(entry.indexOf('\t') + 1),
    );
    if (ran.code !== 0 && unmerged.length === 0) throw git.failure('Cannot merge the earlier work', ran);
    const paths = [...new Set(unmerged)];
    for (const path of paths) this.conflicts.add(path);
    if (paths.length > 0)
      await git.fed(nulEnded(paths)).run('update-index', '-z', '--add', '--remove', '--replace', '--stdin');
    return git.run('write-tree');
  }
}

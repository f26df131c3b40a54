// Muster's own merge of the work that an attempt starts from. The agent finds it committed, markers and all, so that
// no `git stash` or `git merge --abort` can drop a side of it unseen.
import type { Clone } from './checkout.js';
import { type Git, type GitPath, nulEnded, pathOf } from './git.js';

const ANY_MARKER = '^(<{7,}|>{7,}) ';
/** Muster's merges name the other side by its commit. */
export const OWN_MARKER = '^>{7,} [0-9a-f]{7,}';
const MERGE = ['merge', '--quiet', '--no-commit', '--no-ff', '--no-verify-signatures', '--allow-unrelated-histories'];
/** Whatever the user's settings say. */
const OWN_WAY = ['-c', 'merge.ff=true', '-c', 'merge.autoStash=false'];
export const MERGE_MESSAGE = 'Merge earlier work';

export interface Merged {
  commit: string;
  conflicts: GitPath[];
}

/** The files of `tree` that have other conflict markers than in each of `parents`, where some may be plain text. */
export async function filesWithMarkers(
  git: Git,
  tree: string,
  parents: readonly string[],
  marker = ANY_MARKER,
): Promise<GitPath[]> {
  let marked: GitPath[] | undefined;
  for (const parent of parents) {
    const search = ['--pickaxe-regex', `-S${marker}`, '--diff-filter=d'];
    const differing = new Set(await git.records('diff-tree', '-r', '-z', '--name-only', ...search, parent, tree));
    marked = (marked ?? [...differing]).filter((path) => differing.has(path));
  }
  return marked ?? [];
}

export class Merger {
  /** Of all its merges so far. */
  readonly conflicts = new Set<GitPath>();

  constructor(private readonly clone: Clone) {}

  /** One commit that holds `target` and all of `works`. */
  async merge(target: string, works: readonly { commit: string; base: string }[]): Promise<Merged> {
    const { git } = this.clone;
    const fitting: string[] = [];
    const byOtherBase = new Map<string, string[]>();
    for (const { commit, base } of works) {
      if (await git.isAncestor(base, target)) fitting.push(commit);
      else byOtherBase.set(base, [...(byOtherBase.get(base) ?? []), commit]);
    }
    let merged = await this.mergeAll([target, ...fitting]);
    // To merge these would bring along other people's commits, of the branch that the work began on.
    for (const [base, commits] of byOtherBase) {
      const together = await this.commit(await git.treeOf(await this.mergeAll(commits)), [base]);
      const tree = await this.treeAfter(merged, 'cherry-pick', '--no-commit', together);
      if (tree !== (await git.treeOf(merged))) merged = await this.commit(tree, [merged]);
    }
    return { commit: merged, conflicts: [...this.conflicts] };
  }

  /** `target` with the change from `base` to `commit`. Where both changed the same lines, those of `target` stay. */
  async addYielding(target: string, { commit, base }: { commit: string; base: string }): Promise<string> {
    const change = await this.commit(await this.clone.git.treeOf(commit), [base]);
    const tree = await this.treeAfter(target, 'cherry-pick', '--no-commit', '--strategy-option=ours', change);
    return this.commit(tree, [target]);
  }

  /** Two tasks that make the same merge get the same commit, so that a third can merge their work. */
  private async commit(tree: string, parents: readonly string[]): Promise<string> {
    const { git } = this.clone;
    return git.commit(tree, parents, MERGE_MESSAGE, await git.newestTime(parents));
  }

  private async mergeAll(commits: readonly string[]): Promise<string> {
    const [first = '', ...others] = await this.clone.git.independent(commits);
    const parents = [first];
    let merged = first;
    for (const other of others) {
      const tree = await this.treeAfter(merged, ...MERGE, other);
      parents.push(other);
      merged = await this.commit(tree, parents);
    }
    return merged;
  }

  /** Runs a command that may stop at conflicts on `commit`, and takes the files as it leaves them. */
  private async treeAfter(commit: string, ...command: string[]): Promise<string> {
    const { git } = this.clone;
    await this.clone.switchTo(commit);
    const ran = await git.try(...OWN_WAY, ...command);
    const unmerged = (await git.records('ls-files', '-z', '--unmerged')).map(pathOf);
    if (ran.code !== 0 && unmerged.length === 0) throw git.failure('Cannot merge the earlier work', ran);
    const paths = [...new Set(unmerged)];
    for (const path of paths) this.conflicts.add(path);
    if (paths.length > 0)
      await git.fed(nulEnded(paths)).run('update-index', '-z', '--add', '--remove', '--replace', '--stdin');
    return git.run('write-tree');
  }
}

// Submodules and linked worktrees. Their changes cannot be in the task's patch, so each gets a patch of its own.
import { existsSync, lstatSync, readdirSync, realpathSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { LIMITS } from '../../../shared/src/limits.js';
import type { Checkout } from './checkout-state.js';
import { asGitPath, type Git, type GitPath, shown } from './git.js';
import type { SideCommit } from './history.js';
import { type Entry, GITLINK, patchCommand } from './trees.js';
import type { Vault } from './vault.js';
import { WorkTree } from './work-tree.js';

const DEEPEST_SUBMODULE = 8;

/** The folders of the repository's other worktrees, with the commit that each is at. */
export async function linkedWorktrees(git: Git, gitDir: string): Promise<{ folder: string; head: string }[]> {
  if (!existsSync(join(gitDir, 'worktrees'))) return [];
  const listed = await git.run('worktree', 'list', '--porcelain');
  const all = [...listed.matchAll(/^worktree (.*)\nHEAD (\w+)$/gm)].map(([, folder = '', head = '']) => ({
    folder,
    head,
  }));
  return all.slice(1).filter(({ folder }) => existsSync(join(folder, '.git')));
}

export function pathWithin(checkout: string, folder: string): GitPath {
  return asGitPath(relative(realpathSync(checkout), folder));
}

/** Sorts the links of an index. A new repository that is in no `.gitmodules` is only a folder of files. */
export async function declaredSubmodules(
  git: Git,
  tree: WorkTree,
  links: ReadonlyMap<GitPath, string>,
  base: string | undefined,
): Promise<Map<GitPath, { staged: string; recorded?: string }>> {
  if (links.size === 0) return new Map();
  const declared = (await git.try('config', '-z', '--file=.gitmodules', '--get-regexp', '\\.path$')).stdout.toString(
    'latin1',
  );
  const entries = base
    ? await git.records('--literal-pathspecs', 'ls-tree', '-z', base, '--', ...[...links.keys()].map(shown))
    : [];
  const recorded = new Map(
    entries
      .filter((entry) => entry.startsWith(GITLINK))
      .map((entry) => [entry.slice(entry.indexOf('\t') + 1), entry.split(/\s/)[2]]),
  );
  const isSubmodule = (path: GitPath): boolean =>
    recorded.has(path) || declared.includes(`\n${path}\0`) || !existsSync(join(tree.folder, shown(path)));
  await tree.forgetLinks(
    git,
    [...links.keys()].filter((path) => !isSubmodule(path)),
  );
  return new Map(
    [...links].flatMap(([path, staged]) =>
      isSubmodule(path) ? [[path, { staged, recorded: recorded.get(path) }]] : [],
    ),
  );
}

export type Submodules = Awaited<ReturnType<typeof declaredSubmodules>>;

export class InnerTrees {
  readonly saved: SideCommit[] = [];
  /** Folders with work that not even their own patch holds. */
  readonly unsaved: string[] = [];
  private count = 0;

  constructor(
    private readonly vault: Vault,
    private readonly checkout: Checkout,
  ) {}

  /** Saves the changes inside each. Returns the commit that the outer tree gets for it, or nothing if it is gone. */
  async ofSubmodules(outer: string, submodules: Submodules, depth = 0): Promise<Map<GitPath, Entry | undefined>> {
    const links = new Map<GitPath, Entry | undefined>();
    for (const [path, { staged, recorded }] of submodules) {
      const folder = join(outer, shown(path));
      const isThere = lstatSync(folder, { throwIfNoEntry: false })?.isDirectory();
      const isFilled = isThere && depth < DEEPEST_SUBMODULE && readdirSync(folder).length > 0;
      const id = isFilled ? await this.ofSubmodule(folder, staged, recorded, depth) : staged;
      links.set(path, isThere ? { mode: GITLINK, id } : undefined);
    }
    return links;
  }

  async ofWorktree(folder: string, head: string): Promise<void> {
    const git = await this.vault.inner(folder);
    if (git) await this.save('worktree', git, folder, head, 0);
  }

  /** The outer tree never points to a commit that only this checkout has. */
  private async ofSubmodule(
    folder: string,
    staged: string,
    recorded: string | undefined,
    depth: number,
  ): Promise<string> {
    const git = existsSync(join(folder, '.git')) ? await this.vault.inner(folder) : undefined;
    const head = await git?.commitOf('HEAD');
    if (!git || !head) {
      await this.save('submodule', this.vault.over(folder), folder, undefined, depth);
      return recorded ?? staged;
    }
    const published = ['--not', '--remotes', ...(recorded ? [recorded] : [])];
    const own = await git.lines('rev-list', '--ignore-missing', '--boundary', head, ...published);
    const isMoved = own.length === 0 && head === recorded && staged !== recorded;
    const fork = own.find((line) => line.startsWith('-'))?.slice(1);
    const pointer = own.length === 0 ? head : fork;
    await this.save('submodule', git, folder, pointer, depth);
    const others = await git.run(
      'rev-list',
      '--ignore-missing',
      '--max-count=1',
      '--branches',
      'refs/stash',
      ...published,
      head,
    );
    if (others !== '') this.unsaved.push(this.nameOf(folder));
    // The index may name a newer commit than the folder has, as after a pull.
    if (isMoved && (await this.isPublished(git, staged, published))) return staged;
    return pointer ?? recorded ?? staged;
  }

  private async isPublished(git: Git, commit: string, published: readonly string[]): Promise<boolean> {
    return (await git.run('rev-list', '--ignore-missing', '--max-count=1', commit, ...published)) === '';
  }

  private async save(
    kind: SideCommit['kind'],
    git: Git,
    folder: string,
    from: string | undefined,
    depth: number,
  ): Promise<void> {
    const { vault, checkout } = this;
    const tree = new WorkTree(folder, vault.file(`inner-${this.count++}`), checkout.startBase);
    const index = from && resolve(folder, await git.run('rev-parse', '--git-path', 'index'));
    const submodules = await declaredSubmodules(git, tree, await tree.seed(git, index, from), from);
    const links = await this.ofSubmodules(folder, submodules, depth + 1);
    const built = await tree.build(git, await tree.list(git), LIMITS.newFileBytes, links);
    const name = this.nameOf(folder);
    if (built.leftOut.length + built.unreadable.length > 0) this.unsaved.push(name);
    const patch = await git.bytes(...patchCommand(from ?? (await vault.git.run('mktree')), built.tree));
    if (patch.length === 0) return;
    const blob = await vault.git.fed(patch).run('hash-object', '-w', '--stdin');
    const holder = await vault.git.fed(`100644 blob ${blob}\tchanges.patch\n`).run('mktree');
    this.saved.push({ kind, name, commit: await vault.git.commit(holder, [], `Changes in ${name}`, checkout.madeAt) });
  }

  private nameOf(folder: string): string {
    return shown(pathWithin(this.checkout.folder, realpathSync(folder)));
  }
}

// The changes inside a submodule or a linked worktree cannot be in the task's patch, so each gets a patch of its own.
import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { LIMITS } from '../../../shared/src/limits.js';
import { buildTree } from './build-tree.js';
import type { Checkout } from './checkout-state.js';
import { type Git, type GitPath, shown } from './git.js';
import { commitsMadeIn, type SideCommit } from './history.js';
import { declaredSubmodules, moduleRepositories, pathWithin, type Submodules } from './inner-repositories.js';
import { collectLfs, lfsStoreOf } from './lfs.js';
import { type Entry, GITLINK, PLAIN_FILE, patchCommand } from './trees.js';
import { newCommits } from './upstream.js';
import type { Vault } from './vault.js';
import { statsOf, WorkTree } from './work-tree.js';

const DEEPEST_SUBMODULE = 8;

/** The commits of `tips` that no remote-tracking branch has, nor one of `known`. */
const unpublished: typeof newCommits = (git, tips, known, ...flags) =>
  newCommits(git, tips, known, ...flags, '--not', '--remotes');

export class InnerTrees {
  readonly saved: SideCommit[] = [];
  /** Folders with work that not even their own patch holds. */
  readonly unsaved = new Set<string>();
  /** By the folder of each repository that has been read: the commits whose files are saved, or published. */
  private readonly covered = new Map<string, string[]>();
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
      const isThere = statsOf(folder)?.isDirectory();
      const isFilled = isThere && depth < DEEPEST_SUBMODULE && readdirSync(folder).length > 0;
      const checkedOut = isFilled ? await this.ofSubmodule(folder, recorded, depth) : undefined;
      // The index may name another commit than the folder has, as after a pull.
      const isStaged = (checkedOut ?? recorded) === recorded && staged !== recorded && !(await this.isOnlyHere(staged));
      links.set(
        path,
        isThere ? { mode: GITLINK, id: isStaged ? staged : (checkedOut ?? recorded ?? staged) } : undefined,
      );
    }
    return links;
  }

  async ofWorktree(folder: string, head: string): Promise<void> {
    const git = await this.vault.inner(folder);
    if (git) await this.save('worktree', git, folder, head, 0);
  }

  /** Call it last. It looks for stashes and other commits, which are not saved. `nested` are plain new repositories. */
  async findUnsaved(nested: Iterable<GitPath>): Promise<void> {
    for (const gitDir of new Set([...this.modules(), ...this.covered.keys()])) {
      const git = this.vault.git.at(gitDir, gitDir);
      const tips = [...(await commitsMadeIn(git)), 'refs/stash'];
      if ((await unpublished(git, tips, this.covered.get(gitDir) ?? [], '--max-count=1')).length > 0)
        this.noteUnsaved(gitDir);
    }
    for (const path of nested) {
      const folder = join(this.checkout.folder, shown(path));
      const git = await this.vault.inner(folder);
      if (git && (await unpublished(git, ['refs/stash'], ['HEAD'], '--max-count=1', '--branches')).length > 0)
        this.noteUnsaved(folder);
    }
  }

  private modules(): string[] {
    return moduleRepositories(join(this.vault.agentDir, 'modules'), this.vault);
  }

  private async isOnlyHere(commit: string): Promise<boolean> {
    for (const gitDir of new Set([...this.modules(), ...this.covered.keys()])) {
      if ((await unpublished(this.vault.git.at(gitDir, gitDir), [commit], [], '--max-count=1')).length > 0) return true;
    }
    return false;
  }

  /** Returns the newest commit of its HEAD that its repository has, so that the outer tree never points to nothing. */
  private async ofSubmodule(folder: string, recorded: string | undefined, depth: number): Promise<string | undefined> {
    if (!existsSync(join(folder, '.git'))) {
      await this.save('submodule', this.vault.over(folder), folder, undefined, depth);
      return undefined;
    }
    const git = await this.vault.inner(folder);
    const head = await git?.commitOf('HEAD');
    if (!git || !head) {
      // Its repository went with the checkout's `.git`, so nothing tells what has changed.
      this.noteUnsaved(folder);
      return undefined;
    }
    const known = recorded ? [recorded] : [];
    const own = await unpublished(git, [head], known, '--boundary');
    const published = own.length === 0 ? head : own.find((line) => line.startsWith('-'))?.slice(1);
    await this.save('submodule', git, folder, published, depth);
    this.covered.set(await git.run('rev-parse', '--absolute-git-dir'), [head, ...known]);
    return published;
  }

  private async save(
    kind: SideCommit['kind'],
    git: Git,
    folder: string,
    from: string | undefined,
    depth: number,
  ): Promise<void> {
    const { vault, checkout } = this;
    const files = new WorkTree(folder, vault.index(`inner-${this.count++}`), checkout.startBase, vault.fence);
    const index = from && vault.locate(resolve(folder, await git.run('rev-parse', '--git-path', 'index')));
    const submodules = await declaredSubmodules(git, files, await files.seed(git, index, from), from);
    const links = await this.ofSubmodules(folder, submodules, depth + 1);
    const rules = { limit: LIMITS.newFileBytes, links, start: from, isByTools: () => false };
    const { tree, leftOut, unreadable } = await buildTree(git, files, await files.list(git), rules);
    const base = from ?? (await vault.git.run('mktree'));
    const { filled = tree, missing } = await collectLfs(
      git,
      { base, commit: tree, others: [] },
      [await lfsStoreOf(git)],
      vault.index('edit'),
    );
    if (leftOut.length + unreadable.length + missing.length > 0) this.noteUnsaved(folder);
    const patch = await git.bytes(...patchCommand(base, filled));
    if (patch.length === 0) return;
    const name = this.nameOf(folder);
    const blob = await vault.git.fed(patch).run('hash-object', '-w', '--stdin');
    const holder = await vault.git.fed(`${PLAIN_FILE} blob ${blob}\tchanges.patch\n`).run('mktree');
    this.saved.push({ kind, name, commit: await vault.git.commit(holder, [], `Changes in ${name}`, checkout.madeAt) });
  }

  private noteUnsaved(folder: string): void {
    this.unsaved.add(this.nameOf(folder));
  }

  private nameOf(folder: string): string {
    return shown(pathWithin(this.checkout.folder, this.vault.locate(folder) ?? folder));
  }
}

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type Built, buildTree } from './build-tree.js';
import type { Checkout } from './checkout-state.js';
import type { Git } from './git.js';
import { type History, NO_HISTORY, readHistory, repositoryStamp, type SideCommit } from './history.js';
import { declaredSubmodules, linkedWorktrees, pathWithin, type Submodules } from './inner-repositories.js';
import { InnerTrees } from './inner-trees.js';
import { unpackLfs } from './lfs.js';
import { wasToolRunning } from './tool-files.js';
import type { Vault } from './vault.js';
import { type Listing, WorkTree } from './work-tree.js';

/** The agent's repository, as it was when it last changed. */
interface Repository {
  stamp: string;
  history: History;
  /** It still holds the attempt's history. If not, the vault and the last snapshot stand in for it. */
  isIntact: boolean;
  head: string;
  submodules: Submodules;
  worktrees: { folder: string; head: string }[];
}

export interface Look extends Repository {
  listing: Listing;
  /** Reads the checkout's files. */
  git: Git;
}

/** Reads an attempt's checkout. While nothing changes, a look costs one `git status`. */
export class CheckoutReader {
  private repository?: Repository;
  private tree?: WorkTree;

  constructor(private readonly checkout: Checkout) {}

  /** As of the latest look. */
  get branch(): string | undefined {
    return this.repository?.history.branch;
  }

  /** After a read that was cut short. */
  forget(): void {
    this.repository = undefined;
  }

  async look(vault: Vault): Promise<Look> {
    const { folder, startBase, last } = this.checkout;
    if (!existsSync(folder)) {
      throw new Error(`its checkout is gone: the task, or someone else, has removed or moved ${folder}`);
    }
    this.tree ??= new WorkTree(folder, vault.index('index'), startBase, vault.fence);
    const stampNow = (isIntact: boolean): string => repositoryStamp(vault.agentDir) + (isIntact ? '' : last.commit);
    if (!this.repository || this.repository.stamp !== stampNow(this.repository.isIntact)) {
      const stamps = [stampNow(false), stampNow(true)];
      const read = await this.readRepository(vault, this.tree);
      this.repository = { ...read, stamp: stamps[Number(read.isIntact)] as string };
    }
    const git = this.repository.isIntact ? vault.agent : vault.over(folder);
    return { ...this.repository, git, listing: await this.tree.list(git) };
  }

  async build(
    vault: Vault,
    look: Look,
    limit: number,
  ): Promise<Built & { inner: SideCommit[]; unsavedInner: string[] }> {
    const inner = new InnerTrees(vault, this.checkout);
    const links = await inner.ofSubmodules(this.checkout.folder, look.submodules);
    for (const { folder, head } of look.worktrees) await inner.ofWorktree(folder, head);
    const { tools, startBase } = this.checkout;
    const files = this.tree as WorkTree;
    await inner.findUnsaved(files.nested);
    const built = await buildTree(look.git, files, look.listing, {
      ...{ limit, links, start: startBase },
      isByTools: ({ ctimeMs }) => wasToolRunning(tools, ctimeMs),
    });
    return { ...built, inner: inner.saved, unsavedInner: [...inner.unsaved] };
  }

  private async readRepository(vault: Vault, tree: WorkTree): Promise<Omit<Repository, 'stamp'>> {
    const { checkout } = this;
    const { last } = checkout;
    await vault.open();
    const history = (await readHistory(vault.agent, vault.agentDir, vault.fence)) ?? NO_HISTORY;
    const isRelated = (head: string): Promise<boolean> | boolean =>
      head === last.head || vault.git.succeeds('merge-base', head, last.base);
    const isIntact = history.head !== undefined && (await isRelated(history.head));
    const head = isIntact ? (history.head as string) : await this.firstKept(vault, last.head);
    if (!isIntact) {
      await vault.setHead(head);
      if (last.lfs) await unpackLfs(vault.git, last.lfs, vault.index('edit'));
    }
    const git = isIntact ? vault.agent : vault.over(checkout.folder);
    const links = isIntact
      ? await tree.seed(git, join(vault.agentDir, 'index'), head)
      : await tree.seed(git, undefined, await this.firstKept(vault, last.commit));
    const worktrees = isIntact ? await linkedWorktrees(git, vault) : [];
    tree.apart.clear();
    for (const worktree of worktrees) tree.apart.add(pathWithin(checkout.folder, worktree.folder));
    const detached = worktrees.map(
      ({ head: commit }): SideCommit => ({ kind: 'detached', name: commit.slice(0, 12), commit }),
    );
    return {
      history: { ...history, sides: [...history.sides, ...detached] },
      submodules: await declaredSubmodules(git, tree, links, last.base),
      ...{ isIntact, head, worktrees },
    };
  }

  /** Earlier work that no snapshot has stored yet goes with `.git`. */
  private async firstKept(vault: Vault, commit: string): Promise<string> {
    return (await vault.git.commitOf(commit)) ?? this.checkout.startBase;
  }
}

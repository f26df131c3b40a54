import { existsSync } from 'node:fs';
import { copyFile, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import type { AttemptFolder } from '../execution/attempt-folder.js';
import { removeTree } from '../execution/clean-up.js';
import { type Checkout, gitIn } from './checkout.js';
import type { Git, GitAccess } from './git.js';
import { Mirror, type Shelf } from './mirror.js';

const NESTING_DEPTH = 8;

/** A place outside the checkout, for an index and a repository of Muster's own. */
type Scratch = Pick<AttemptFolder, 'file' | 'folder'>;

/** A copy of the index, so that a lock left by a killed git is no obstacle. */
async function copyIndex(from: string, to: string): Promise<void> {
  await copyFile(from, to);
  // Git distrusts entries as new as the index, which is how it sees an edit made in the same instant.
  const { atime, mtime } = await stat(from);
  await utimes(to, atime, mtime);
}

async function openRepository(access: GitAccess, shelf: Shelf, scratch: Scratch, checkout: Checkout): Promise<Git> {
  const { folder, repo, baseCommit } = checkout;
  const index = scratch.file('index');
  const env = {
    GIT_INDEX_FILE: index,
    GIT_AUTHOR_NAME: 'Muster',
    GIT_COMMITTER_NAME: 'Muster',
    GIT_AUTHOR_EMAIL: 'muster@localhost',
    GIT_COMMITTER_EMAIL: 'muster@localhost',
  };
  if (!existsSync(folder))
    throw new Error(`its checkout is gone: the task, or someone else, has removed or moved ${folder}`);
  const own = gitIn(access, folder, env);
  if (await own.commitOf(baseCommit)) {
    await copyIndex(join(folder, '.git', 'index'), index).catch(() => own.run('read-tree', baseCommit));
    return own;
  }
  // The task removed or replaced `.git`. Its files are still worth having.
  const spare = scratch.folder('git');
  const mirror = new Mirror(access, shelf, repo);
  await mirror.use(() => mirror.cloneTo(spare, '--bare'));
  const git = own.at(spare, folder, env);
  await git.run('update-ref', '--no-deref', 'HEAD', baseCommit);
  await git.run('read-tree', baseCommit);
  return git;
}

/** Takes out of the index each new repository that the task staged or committed, unless it is a submodule. */
async function unstageNewRepositories(git: Git, { folder, baseCommit }: Checkout): Promise<void> {
  const added = await git.try('diff-index', '--cached', '-z', '--diff-filter=A', baseCommit, '--');
  const fields = added.stdout.split('\0');
  const paths = fields.filter((_, index) => fields[index - 1]?.startsWith(':000000 160000 '));
  if (paths.length === 0) return;
  const submodules = await git.try('config', '-z', '--file=.gitmodules', '--get-regexp', '\\.path$');
  for (const path of paths) {
    if (submodules.stdout.includes(`\n${path}\0`) || !existsSync(join(folder, path, '.git'))) continue;
    await git.try('update-index', '--force-remove', '--', path);
  }
}

/** Git would record a new repository inside the checkout as a commit id, and drop its files. */
async function flattenNewRepositories(git: Git, folder: string): Promise<void> {
  for (let depth = 0; depth < NESTING_DEPTH; depth++) {
    const { stdout } = await git.try('ls-files', '-z', '--others', '--exclude-standard');
    const nested = stdout.split('\0').filter((path) => path.endsWith('/'));
    if (nested.length === 0) return;
    for (const path of nested) await removeTree(join(folder, path, '.git'));
  }
}

/** A checkout's files as they are when its attempt is over, committed or not. */
export class Snapshot {
  private constructor(
    readonly checkout: Checkout,
    readonly git: Git,
    readonly tree: string,
    /** Which files git could not read, if any. */
    readonly gap: string | undefined,
  ) {}

  static async take(access: GitAccess, shelf: Shelf, scratch: Scratch, checkout: Checkout): Promise<Snapshot> {
    const git = await openRepository(access, shelf, scratch, checkout);
    await unstageNewRepositories(git, checkout);
    await flattenNewRepositories(git, checkout.folder);
    const added = await git.try('add', '--all', '--ignore-errors');
    const failure = added.code === 0 ? undefined : git.failure('Some files are not in the patch', added);
    if (failure && added.code !== 1) throw failure;
    return new Snapshot(checkout, git, await git.run('write-tree'), failure?.message);
  }

  /** Plumbing, so that no `diff.*` setting of the user's changes the format. */
  async writePatch(file: string): Promise<void> {
    const format = ['-r', '--patch', '--binary', '--find-renames', '--no-ext-diff', '--no-textconv', '--no-color'];
    await this.git.run('diff-tree', ...format, `--output=${file}`, this.checkout.baseCommit, this.tree);
  }
}

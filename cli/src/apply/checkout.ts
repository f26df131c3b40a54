// The checkout that the user is in: whether it can take work, and what it holds now.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { UserError } from '../../../shared/src/problem.js';
import { git, gitIfAny } from '../clone/git.js';
import { copyIndex } from '../clone/scratch.js';
import { foldersOf, isFile } from './disk.js';
import { type GitPath, named, Repository } from './repository.js';
import { pathsOf, readFiles, unmergedEntries } from './trees.js';

export interface Checkout {
  repository: Repository;
  head: string;
  /** The trees of HEAD, of the index, and of the files. Of untracked files, `files` has those at the work's paths. */
  committed: string;
  staged: string;
  files: string;
  /** The path of an index that holds `files`. */
  filesIndex: string;
  /** Tracked files that git does not look at, as outside a sparse checkout, and the folders that have no others. */
  skipped: Set<GitPath>;
}

const OPERATION_FOLDERS = { 'rebase-merge': 'rebase', 'rebase-apply/applying': 'am', 'rebase-apply': 'rebase' };
const OPERATION_REFS = { MERGE_HEAD: 'merge', CHERRY_PICK_HEAD: 'cherry-pick', REVERT_HEAD: 'revert' };

export async function unfinishedOperation(repository: Repository): Promise<string | undefined> {
  const has = (name: string): boolean => existsSync(join(repository.gitFolder, name));
  for (const [name, operation] of Object.entries(OPERATION_FOLDERS)) if (has(name)) return operation;
  for (const [name, operation] of Object.entries(OPERATION_REFS)) {
    if (await repository.ask('rev-parse', '--quiet', '--verify', name)) return operation;
  }
  return has('sequencer') ? 'cherry-pick' : undefined;
}

async function indexPath(repository: Repository): Promise<string> {
  return resolve(repository.root, await repository.run(['rev-parse', '--git-path', 'index']));
}

export async function openRepository(scratch: string): Promise<Repository> {
  const root = await gitIfAny(['rev-parse', '--show-toplevel']);
  if (!root) {
    throw new UserError('there is no checkout here, as in a bare repository; --worktree DIR makes one of the work');
  }
  return Repository.at(root, await git(['rev-parse', '--absolute-git-dir']), scratch);
}

/** Refuses a checkout that is in the middle of something. Returns its HEAD. */
export async function requireAtRest(repository: Repository): Promise<string> {
  const operation = await unfinishedOperation(repository);
  if (operation) {
    throw new UserError(
      `git ${operation} is unfinished here; end it with git ${operation} --continue or --abort first`,
    );
  }
  const unmerged = pathsOf(await unmergedEntries(repository));
  if (unmerged.length > 0) throw new UserError(`resolve the conflicts in ${named(unmerged)} first; see git status`);
  const lock = `${await indexPath(repository)}.lock`;
  if (existsSync(lock)) throw new UserError(`another git is at work here; if none is, remove ${lock}`);
  const head = await repository.ask('rev-parse', '--quiet', '--verify', 'HEAD^{commit}');
  if (!head) throw new UserError('this branch has no commit yet; switch to one that has, or use --worktree DIR');
  return head;
}

function withTheirFolders(skipped: readonly GitPath[], others: readonly GitPath[]): Set<GitPath> {
  if (skipped.length === 0) return new Set();
  const inUse = new Set(others.flatMap(foldersOf));
  return new Set([...skipped, ...skipped.flatMap(foldersOf).filter((folder) => !inUse.has(folder))]);
}

/** Files at `touched` count whether git tracks them, ignores them or has never seen them. */
export async function readCheckout(repository: Repository, touched: ReadonlySet<GitPath>): Promise<Checkout> {
  const head = await requireAtRest(repository);
  const filesIndex = copyIndex(await indexPath(repository), repository.scratchPath());
  const aside = repository.aside(filesIndex);
  const staged = await aside.run(['write-tree']);
  const listed = await aside.records(['ls-files', '-z', '-v']);
  const tagged = (tag: RegExp): GitPath[] => listed.flatMap((line) => (tag.test(line) ? line.slice(2) : []));
  // "Assume unchanged" would hide an edit.
  await aside.records(['update-index', '-z', '--no-assume-unchanged', '--stdin'], tagged(/^[a-z]/));
  await aside.ask('update-index', '-q', '--ignore-submodules', '--refresh');
  const edited = await aside.records(['diff-files', '-z', '--name-only', '--no-renames', '--ignore-submodules=all']);
  const gone = edited.filter((path) => !isFile(repository, path));
  await aside.records(['update-index', '-z', '--force-remove', '--stdin'], gone);
  const tracked = new Set(tagged(/^/));
  const present = [...edited, ...[...touched].filter((path) => !tracked.has(path))];
  await readFiles(
    aside,
    present.filter((path) => isFile(repository, path)),
  );
  const [committed, files] = [await repository.treeOf(head), await aside.run(['write-tree'])];
  return {
    repository,
    head,
    committed,
    staged,
    files,
    filesIndex,
    skipped: withTheirFolders(tagged(/^S/i), tagged(/^H/i)),
  };
}

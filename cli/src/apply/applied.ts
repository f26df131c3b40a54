// The record of what `apply` brought into each checkout. The user may have thrown that away since, so a record counts
// only while the files show some of it.
import { createHash } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { gitIfAny } from '../clone/git.js';
import { withScratch } from '../clone/scratch.js';
import type { Change, Stage } from './change.js';
import { type Checkout, openRepository } from './checkout.js';
import { byMuster, ownCommit } from './commits.js';
import { isFile } from './disk.js';
import type { GitPath, Repository } from './repository.js';
import { removeOld } from './safety-copy.js';
import { traceOf } from './traces.js';
import { changedPaths, type Difference, differences, isAbsent, pathsOf, readFiles } from './trees.js';

export interface AppliedWork {
  taskId: string;
  /** All of the task's work is from `base` to `end`. The checkout had it as far as the tree `from`. */
  base: Stage;
  from: string;
  end: Stage;
  /** The tree that the task's own step began with. */
  start: string;
  /** The checkout's trees until then. */
  before: Pick<Checkout, 'files' | 'committed'>;
}

const PLACE = 'refs/muster/applied/';
const RECORDS_READ = 50;

/** Refs are shared by all worktrees. Those under `refs/worktree/` are not, but another worktree's gc ignores them. */
async function placeOf(repository: Repository): Promise<string> {
  const { root, gitFolder } = repository;
  if (resolve(root, await repository.run(['rev-parse', '--git-common-dir'])) === gitFolder) return `${PLACE}main/`;
  return `${PLACE}${createHash('sha256').update(basename(gitFolder)).digest('hex').slice(0, 12)}/`;
}

/** A record is a commit of the tree `from`. Its parents are the base, the end, the files on top of HEAD, and the start. */
export async function recordApplied(
  { repository, head, files }: Checkout,
  change: Change,
  from: string,
): Promise<void> {
  const now = new Date();
  const by = (what: string) => byMuster(`${what} ${change.label}`, now);
  const before = await ownCommit(repository, files, [head], by('The files before'));
  // Git drops a parent that is named twice, and work with no commit ends at its base.
  const base = await ownCommit(repository, await repository.treeOf(change.base), [change.base], by('The base of'));
  const start = await ownCommit(
    repository,
    await repository.treeOf(change.start ?? change.base),
    [],
    by('The start of'),
  );
  const record = await ownCommit(repository, from, [base, change.commit, before, start], by('Applied'));
  await removeOld(repository, PLACE);
  await repository.run(['update-ref', `${await placeOf(repository)}${now.getTime()}/${change.taskId}`, record]);
}

/** Newest first. */
export async function listRecords(repository: Repository): Promise<{ ref: string; taskId: string }[]> {
  const refs = await repository.run([
    'for-each-ref',
    '--sort=-refname',
    '--format=%(refname)',
    await placeOf(repository),
  ]);
  return refs.split('\n').flatMap((ref) => (ref ? { ref, taskId: basename(ref) } : []));
}

/** Those of these tasks, newest first. */
export async function readRecords(repository: Repository, taskIds: readonly string[]): Promise<AppliedWork[]> {
  const records: AppliedWork[] = [];
  const listed = (await listRecords(repository)).filter(({ taskId }) => taskIds.includes(taskId));
  for (const { ref, taskId } of listed.slice(0, RECORDS_READ)) {
    const names = ['^{tree}', '^1^', '^1^{tree}', '^2', '^2^{tree}', '^3^{tree}', '^3^^{tree}', '^4^{tree}'];
    const ids = (await repository.run(['rev-parse', ...names.map((name) => ref + name)])).split('\n');
    const [from = '', base = '', baseTree = '', end = '', endTree = '', files = '', committed = '', start = ''] = ids;
    records.push({
      taskId,
      base: { commit: base, tree: baseTree },
      from,
      start,
      end: { commit: end, tree: endTree },
      before: { files, committed },
    });
  }
  return records;
}

export async function pathsOfRecord(
  repository: Repository,
  { base, from, start, end }: AppliedWork,
): Promise<GitPath[]> {
  return [
    ...(await changedPaths(repository, start, end.tree)),
    ...(await changedPaths(repository, base.tree, end.tree)),
    ...(await changedPaths(repository, from, end.tree)),
  ];
}

/** `git reset --hard` and `git stash` leave new files behind, so those alone do not show that the rest was kept. */
export async function untrackedLeftovers(repository: Repository, { base, end }: AppliedWork): Promise<Difference[]> {
  const changes = await differences(repository, base.tree, end.tree);
  const added = changes.filter(({ was }) => isAbsent(was));
  if (added.length === 0 || added.length === changes.length) return [];
  const tracked = new Set(await repository.records(['ls-files', '-z']));
  return added.filter(({ path }) => !tracked.has(path) && isFile(repository, path));
}

/** Whether the tree `ours`, which is that of the checkout's `side`, still has some of what a record says it was given. */
export async function traceOfRecord(
  repository: Repository,
  record: AppliedWork,
  side: keyof AppliedWork['before'],
  ours: string,
): ReturnType<typeof traceOf> {
  const { base, from, start, end, before } = record;
  const step = await traceOf(repository, { from, to: end.tree }, { from: before[side], to: ours });
  if (step !== 'found') return step;
  // Several steps may have come in one apply, and the checkout have only the earlier ones now.
  const own =
    from === base.tree &&
    start !== base.tree &&
    (await traceOf(repository, { from: start, to: end.tree }, { from: start, to: ours }));
  if (own && own !== 'found') return own;
  // A step that takes something back also seems to be in a checkout that has none of the work.
  const leftovers = new Set(side === 'files' ? pathsOf(await untrackedLeftovers(repository, record)) : []);
  return traceOf(repository, { from: base.tree, to: end.tree }, { from: base.tree, to: ours }, leftovers);
}

/** With any new object kept out of the clone. */
async function readOnly(repository: Repository): Promise<Repository> {
  const own = repository.scratchPath();
  mkdirSync(own);
  const objects = resolve(repository.root, await repository.run(['rev-parse', '--git-path', 'objects']));
  const quoted = `"${objects.replace(/["\\]/g, '\\$&')}"`;
  return repository.with({ env: { GIT_OBJECT_DIRECTORY: own, GIT_ALTERNATE_OBJECT_DIRECTORIES: quoted } });
}

/** The files as they are now, but only at the record's paths. */
async function filesAt(repository: Repository, record: AppliedWork): Promise<string> {
  const paths = await pathsOfRecord(repository, record);
  const aside = repository.aside();
  await aside.run(['read-tree', record.before.files]);
  await aside.records(['update-index', '-z', '--force-remove', '--stdin'], paths);
  await readFiles(
    aside,
    paths.filter((path) => isFile(repository, path)),
  );
  return aside.run(['write-tree']);
}

/** Whether `apply` gave this task's work to the checkout that this process is in, and some of it is still there. */
export async function hasAppliedWork(taskId: string): Promise<boolean> {
  if (!(await gitIfAny(['for-each-ref', '--count=1', `${PLACE}*/*/${taskId}`]))) return false;
  if (!(await gitIfAny(['rev-parse', '--show-toplevel']))) return false;
  return withScratch(async (scratch) => {
    const repository = await readOnly(await openRepository(scratch));
    for (const record of await readRecords(repository, [taskId])) {
      if ((await traceOfRecord(repository, record, 'files', await filesAt(repository, record))) === 'found')
        return true;
    }
    return false;
  });
}

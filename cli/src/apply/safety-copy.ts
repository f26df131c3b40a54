// The user's uncommitted edits under a ref, in the form of a stash, so that `git stash apply --index` restores them.
import { note } from '../output/terminal.js';
import type { Checkout } from './checkout.js';
import { byMuster, ownCommit } from './commits.js';
import type { GitPath, Repository } from './repository.js';
import { changedPaths } from './trees.js';

const PLACE = 'muster/saved';
const KEPT_MS = 90 * 24 * 3_600_000;

export async function removeOld(repository: Repository, prefix: string): Promise<void> {
  const listed = await repository.run(['for-each-ref', '--format=%(committerdate:unix) %(refname)', prefix]);
  const removals = listed.split('\n').flatMap((line) => {
    const [seconds, ref] = line.split(' ');
    return ref && Number(seconds) * 1_000 < Date.now() - KEPT_MS ? `delete ${ref}\n` : [];
  });
  if (removals.length > 0) await repository.run(['update-ref', '--stdin'], { input: removals.join('') });
}

export async function editedPaths({ repository, committed, staged, files }: Checkout): Promise<Set<GitPath>> {
  return new Set([
    ...(await changedPaths(repository, committed, staged)),
    ...(await changedPaths(repository, committed, files)),
  ]);
}

/**
 * Returns the ref's name, or nothing if all is committed. If there are edits at `atRisk`, it names the ref at once:
 * a command that is killed can say nothing later.
 */
export async function saveEdits(
  checkout: Checkout,
  label: string,
  atRisk: readonly GitPath[],
): Promise<string | undefined> {
  const { repository, head, staged, files } = checkout;
  const edited = await editedPaths(checkout);
  if (edited.size === 0) return undefined;
  await removeOld(repository, `refs/${PLACE}/`);
  const now = new Date();
  const index = await ownCommit(repository, staged, [head], byMuster(`The index before ${label}`, now));
  const copy = await ownCommit(repository, files, [head, index], byMuster(`Uncommitted edits before ${label}`, now));
  const name = `${PLACE}/${copy.slice(0, 12)}`;
  await repository.run(['update-ref', `refs/${name}`, copy]);
  if (atRisk.some((path) => edited.has(path))) note(`a copy of your uncommitted edits is in ${name}`);
  return name;
}

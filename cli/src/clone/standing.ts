// Where the user stands: which repository a sidecar would fetch for this clone, and which of its refs.
import { resolve } from 'node:path';
import { isLocalRepo, isSameRepo, withoutLogin } from '../../../shared/src/repository.js';
import { git, gitIfAny } from './git.js';
import { unpushedCommits } from './unpushed.js';

export interface Standing {
  root: string;
  /** Absent for a clone that has none. Its own folder is then the repository. */
  remote?: string;
  repo: string;
  /** Absent for the repository's default branch. */
  ref?: string;
  /** The clone fetches only some branches, and so cannot tell which commits of `ref` have been pushed. */
  isUnfetched?: boolean;
  /** The remote's address held a user or a password, which `repo` lacks. */
  hadLogin: boolean;
}

async function chooseRemote(cwd: string, branch: string | undefined): Promise<string | undefined> {
  const remotes = (await git(['remote'], { cwd })).split('\n').filter(Boolean);
  const tracked = branch && (await gitIfAny(['config', '--get', `branch.${branch}.remote`], { cwd }));
  return [tracked, 'origin', remotes[0]].find((name) => name && remotes.includes(name));
}

/** The branch of the remote that the user's tracks, and whether the clone keeps a copy of it. */
async function trackedBranch(
  cwd: string,
  remote: string,
  branch: string,
): Promise<{ name?: string; isFetched: boolean }> {
  const setting = (key: string): Promise<string | undefined> =>
    gitIfAny(['config', '--get', `branch.${branch}.${key}`], { cwd });
  const merge = (await setting('remote')) === remote ? await setting('merge') : undefined;
  const copy = await git(['for-each-ref', '--format=%(upstream)', `refs/heads/${branch}`], { cwd });
  return { name: merge?.replace(/^refs\/heads\//, ''), isFetched: copy !== '' };
}

/** A ref that has all that the user has pushed of HEAD's history. */
async function publishedRef(
  cwd: string,
  remote: string,
  branch: string | undefined,
): Promise<Pick<Standing, 'ref' | 'isUnfetched'>> {
  const tracked = branch === undefined ? undefined : await trackedBranch(cwd, remote, branch);
  if (tracked?.name && !tracked.isFetched) return { ref: tracked.name, isUnfetched: true };
  const { base } = await unpushedCommits(cwd, remote);
  if (base === undefined || branch === undefined) return { ref: base };
  const prefix = `refs/remotes/${remote}/`;
  const listed = await git(['for-each-ref', '--format=%(refname)', `--contains=${base}`, prefix], { cwd });
  const holders = listed
    .split('\n')
    .filter(Boolean)
    .map((ref) => ref.slice(prefix.length));
  // A branch that was pushed under its own name may still track the one that it began on.
  const named = [branch, tracked?.name].find((name) => name && holders.includes(name));
  if (named || holders.includes('HEAD')) return { ref: named };
  return { ref: holders.length === 1 ? holders[0] : base };
}

export async function findStanding(root: string): Promise<Standing> {
  const cwd = root;
  const branch = (await gitIfAny(['symbolic-ref', '--quiet', 'HEAD'], { cwd }))?.replace(/^refs\/heads\//, '');
  const remote = await chooseRemote(cwd, branch);
  if (remote === undefined) {
    return { root, repo: root, ref: branch ?? (await git(['rev-parse', 'HEAD'], { cwd })), hadLogin: false };
  }
  const address = await git(['remote', 'get-url', '--', remote], { cwd });
  const isPath = isLocalRepo(address) && !/^(?:~|[\w+.-]+:)/.test(address);
  // Everyone who can read a task sees its repository.
  const repo = isPath ? resolve(root, address) : withoutLogin(address);
  return { root, remote, repo, ...(await publishedRef(cwd, remote, branch)), hadLogin: !isPath && repo !== address };
}

export function isThisClone({ root, repo }: Standing, address: string): boolean {
  return isSameRepo(address, repo) || isSameRepo(address, root);
}

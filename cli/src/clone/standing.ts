// Where the user stands: which repository a sidecar would fetch for this clone, and which of its refs.
import { resolve } from 'node:path';
import { isLocalRepo, isSameRepo, withoutLogin } from '../../../shared/src/repository.js';
import { git, gitIfAny } from './git.js';

export interface Standing {
  root: string;
  /** Absent for a clone that has none. Its own folder is then the repository. */
  remote?: string;
  repo: string;
  /** Absent if the repository has nothing that answers to HEAD. */
  ref?: string;
  /** The remote's address held a user or a password, which `repo` lacks. */
  hadLogin: boolean;
}

/** git's arguments for the commits that `remote` is known to have. */
export const publishedOn = (remote: string): string => `--remotes=${remote}`;

async function chooseRemote(cwd: string, branch: string | undefined): Promise<string | undefined> {
  const remotes = (await git(['remote'], { cwd })).split('\n').filter(Boolean);
  const tracked = branch && (await gitIfAny(['config', '--get', `branch.${branch}.remote`], { cwd }));
  return [tracked, 'origin', remotes[0]].find((name) => name && remotes.includes(name));
}

async function publishedRef(cwd: string, remote: string, branch: string | undefined): Promise<string | undefined> {
  if (branch === undefined) {
    const unpushed = await gitIfAny(['rev-list', '--max-count=1', 'HEAD', '--not', publishedOn(remote), '--'], { cwd });
    return unpushed === '' ? git(['rev-parse', 'HEAD'], { cwd }) : undefined;
  }
  const tracked = await gitIfAny(['config', '--get', `branch.${branch}.merge`], { cwd });
  // A branch that was pushed under its own name may still track the one that it began on.
  for (const name of [branch, tracked?.replace(/^refs\/heads\//, '') ?? branch]) {
    if (await gitIfAny(['show-ref', '--verify', `refs/remotes/${remote}/${name}`], { cwd })) return name;
  }
  return undefined;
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
  return { root, remote, repo, ref: await publishedRef(cwd, remote, branch), hadLogin: !isPath && repo !== address };
}

export function isThisClone({ root, repo }: Standing, address: string): boolean {
  return isSameRepo(address, repo) || isSameRepo(address, root);
}

// Fetches a new checkout's submodules.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isLocalRepo, withoutLogin } from '../../../shared/src/repository.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { realPathOf } from '../sandbox/fence.js';
import { Git, type GitAccess, shown } from './git.js';
import { enableLfs, tracksLfs } from './lfs.js';
import { pullAllowedLfs } from './lfs-servers.js';
import type { RepositoryGate } from './repository-gate.js';
import { GITLINK } from './trees.js';

const SERVER_WITH_LOGIN = /^https?:\/\/[^/]*@[^/]*\//i;
const DEEPEST = 8;

/** The checkout's own address lacks the password, which a submodule on the same server needs too. */
function loginFor(repo: string): string[] {
  const [server] = SERVER_WITH_LOGIN.exec(repo) ?? [];
  return server ? ['-c', `url.${server}.insteadOf=${withoutLogin(server)}`] : [];
}

/** Its folder, if it is checked out. Earlier work may have a link of that name, to another repository of this machine. */
export function submoduleAt(folder: string, name: string): string | undefined {
  const inner = join(folder, name);
  return realPathOf(inner) === `${realPathOf(folder)}/${name}` && existsSync(join(inner, '.git')) ? inner : undefined;
}

/** One level at a time, so that each address is seen before it is used. */
async function addAllowed(
  access: GitAccess,
  gate: RepositoryGate,
  { folder, login, depth }: { folder: string; login: string[]; depth: number },
): Promise<void> {
  const git = new Git(access, folder).with({ GIT_LFS_SKIP_SMUDGE: '1' });
  const links = (await git.records('ls-files', '-z', '--stage')).filter((entry) => entry.startsWith(GITLINK));
  if (links.length === 0) return;
  if (depth > DEEPEST) throw new AttemptFailure('invalid_task', `The submodules are nested more than ${DEEPEST} deep.`);
  await git.run('submodule', 'init', '--quiet');
  const { stdout } = await git.try('config', '-z', '--get-regexp', '^submodule\\..*\\.url$');
  for (const record of stdout.toString().split('\0').slice(0, -1)) {
    gate.require(record.slice(record.indexOf('\n') + 1), 'The submodule');
  }
  await git.run(...login, '-c', 'protocol.file.allow=always', 'submodule', 'update', '--quiet');
  for (const entry of links) {
    const inner = submoduleAt(folder, shown(entry.slice(entry.indexOf('\t') + 1)));
    if (!inner) continue;
    const there = new Git(access, inner);
    if (!access.env.GIT_LFS_SKIP_SMUDGE && (await tracksLfs(there, 'HEAD')) && (await enableLfs(there))) {
      await pullAllowedLfs(there, inner, await there.run(...login, 'remote', 'get-url', 'origin'), gate);
    }
    await addAllowed(access, gate, { folder: inner, login, depth: depth + 1 });
  }
}

export async function addSubmodules(access: GitAccess, folder: string, repo: string): Promise<void> {
  const login = loginFor(repo);
  if (access.gate) return addAllowed(access, access.gate, { folder, login, depth: 1 });
  // A repository from the network must not name this machine's folders.
  const local = `protocol.file.allow=${isLocalRepo(repo) ? 'always' : 'never'}`;
  await new Git(access, folder).run(...login, '-c', local, 'submodule', 'update', '--quiet', '--init', '--recursive');
}

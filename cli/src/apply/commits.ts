// Makes commits without touching HEAD or the index.
import { gitIdentity, MUSTER_IDENTITY } from '../../../shared/src/repository.js';
import type { Repository } from './repository.js';

/** Who wrote a commit, when, and why. */
export interface Authorship {
  name: string;
  email: string;
  /** In git's raw form. */
  date: string;
  message: string;
}

const UTF_8 = 'i18n.commitEncoding=UTF-8';

export function byMuster(message: string, at: Date): Authorship {
  return { ...MUSTER_IDENTITY, date: `${Math.floor(at.getTime() / 1_000)} +0000`, message };
}

export async function authorshipOf(repository: Repository, commit: string): Promise<Authorship> {
  const format = ['--format=%x00%an%x00%ae%x00%ad%x00%B', '--date=raw', '--encoding=UTF-8'];
  const output = await repository.run(['rev-list', '--max-count=1', ...format, commit, '--']);
  const [, name, email = '', date = '', message = ''] = output.split('\0');
  return { name: name || MUSTER_IDENTITY.name, email, date, message };
}

/** The user commits, or Muster if git does not know who the user is. */
export async function withCommitter(repository: Repository): Promise<Repository> {
  const isKnown = (await repository.ask('var', 'GIT_COMMITTER_IDENT')) !== undefined;
  return isKnown ? repository : repository.with({ env: gitIdentity('COMMITTER') });
}

export function commitTree(
  repository: Repository,
  tree: string,
  parents: readonly string[],
  by: Authorship,
  ...flags: string[]
): Promise<string> {
  const env = { ...gitIdentity('AUTHOR', by), GIT_AUTHOR_DATE: `@${by.date}` };
  const args = ['commit-tree', ...flags, ...parents.flatMap((parent) => ['-p', parent]), tree];
  return repository.with({ env, settings: [UTF_8] }).run(args, { input: `${by.message.trimEnd()}\n` });
}

/** A commit for Muster's own use. The same arguments give the same id. */
export function ownCommit(
  repository: Repository,
  tree: string,
  parents: readonly string[],
  by: Authorship,
): Promise<string> {
  const env = { ...gitIdentity('COMMITTER'), GIT_COMMITTER_DATE: `@${by.date}` };
  return commitTree(repository.with({ env }), tree, parents, by);
}

// What is particular about the repository that a task names.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { isLocalRepo } from '../../../shared/src/repository.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Exit, Git } from './git.js';

const HAS_SCHEME = /^[\w+.-]+:(?::|\/\/)/;
export const DAMAGED_SOURCE = /corruption on the remote side/;
const SHA256_LENGTH = 64;

export const objectFormatOf = (objectId: string): string => (objectId.length === SHA256_LENGTH ? 'sha256' : 'sha1');

export function locateRepo(repo: string, startFolder: string): string {
  return isLocalRepo(repo) && !HAS_SCHEME.test(repo) ? resolve(startFolder, repo) : repo;
}

/** Refs that cannot both be files where names ignore case: `Fix` and `fix`, or `Fix` and `fix/date`. */
export function caseTwins(refs: readonly string[]): string[] {
  const byFolded = new Map<string, string[]>();
  for (const ref of refs) byFolded.set(ref.toLowerCase(), [...(byFolded.get(ref.toLowerCase()) ?? []), ref]);
  const twins = new Set<string>();
  for (const [folded, names] of byFolded) {
    const steps = folded.split('/');
    const inTheWay = steps.flatMap((_, depth) => byFolded.get(steps.slice(0, depth).join('/')) ?? []);
    if (names.length + inTheWay.length > 1) for (const name of [...names, ...inTheWay]) twins.add(name);
  }
  return [...twins];
}

async function whyUnfit(git: Git, folder: string, said: string): Promise<string | undefined> {
  if (/dubious ownership|unsafe repository/.test(said)) {
    return `belongs to another user. Add it to "safe.directory" in the git settings of the sidecar's user.`;
  }
  if (said.includes(`${folder}' does not appear to be a git repository`)) {
    return 'is not the top folder of a git repository. Check "workspace.repo".';
  }
  if (await git.succeeds('-C', folder, 'config', '--local', '--get-regexp', '\\.(promisor|partialclone)$')) {
    return 'is a partial clone, which lacks the files of its history. Name the repository that it was cloned from.';
  }
  return DAMAGED_SOURCE.test(said) ? 'lacks some of its objects. "git fsck" there names them.' : undefined;
}

/** Why a fetch failed. It is `invalid_task` where trying again cannot help. */
export async function fetchFailure(git: Git, repo: string, fetched: Exit): Promise<AttemptFailure> {
  const failure = git.failure(`Cannot fetch ${repo}`, fetched);
  const folder = repo.replace(/^file:\/\//, '');
  if (!isLocalRepo(repo) || !existsSync(folder)) return failure;
  const advice = await whyUnfit(git, folder, fetched.stderr);
  return advice ? new AttemptFailure('invalid_task', `${folder} ${advice}\n${failure.message}`) : failure;
}

// What this clone has, and its repository lacks.
import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { UserError } from '../../../shared/src/problem.js';
import { git, gitIfAny } from './git.js';

export interface Edit {
  path: string;
  /** An `inner` repository is a submodule, or a clone that lies inside this one. */
  kind: 'changed' | 'new' | 'conflict' | 'inner';
}

export interface Unpushed {
  head: string;
  /** Along the first parents of `head`. */
  commits: number;
  /** The commit that those build on. Absent if the repository has none of this history. */
  base?: string;
  edits: Edit[];
}

const CUTS_READ = 1_000;
const STATUS = ['status', '--porcelain=v2', '-z', '--untracked-files=all', '--no-renames', '--ignore-submodules=none'];
/** By the first field of a line of that status. */
const FIELDS_BEFORE_PATH: Record<string, number> = { '1': 8, u: 10, '?': 1 };

function editOf(line: string): Edit[] {
  const fields = line.split(' ');
  const [type = '', , submodule] = fields;
  const skipped = FIELDS_BEFORE_PATH[type];
  if (skipped === undefined) return [];
  const path = fields.slice(skipped).join(' ');
  if (type === 'u') return [{ path, kind: 'conflict' }];
  if (type === '?') return [{ path, kind: path.endsWith('/') ? 'inner' : 'new' }];
  return [{ path, kind: submodule?.startsWith('S') ? 'inner' : 'changed' }];
}

/** The commits at which a shallow clone is cut off came from its remote, even if no ref of that remote is here. */
async function knownToRemote(cwd: string, remote: string): Promise<string[]> {
  const shallow = resolve(cwd, await git(['rev-parse', '--git-path', 'shallow'], { cwd }));
  const cuts = existsSync(shallow) ? readFileSync(shallow, 'utf8').split('\n').filter(Boolean) : [];
  return [`--remotes=${remote}`, ...cuts.slice(0, CUTS_READ)];
}

export async function unpushedCommits(cwd: string, remote: string): Promise<Pick<Unpushed, 'commits' | 'base'>> {
  const count = ['rev-list', '--count', '--first-parent', 'HEAD', '--not', ...(await knownToRemote(cwd, remote)), '--'];
  const commits = Number((await gitIfAny(count, { cwd })) ?? 0);
  return { commits, base: await gitIfAny(['rev-parse', '--verify', '--quiet', `HEAD~${commits}`], { cwd }) };
}

/** With no `remote`, the repository is the clone itself, and has every commit. */
export async function findUnpushed(cwd: string, remote: string | undefined): Promise<Unpushed> {
  const head = await gitIfAny(['rev-parse', '--verify', '--quiet', 'HEAD'], { cwd });
  if (head === undefined) throw new UserError('this repository has no commit yet; make one first');
  const edits = (await git(STATUS, { cwd, env: { GIT_OPTIONAL_LOCKS: '0' } })).split('\0').flatMap(editOf);
  if (remote === undefined) return { head, commits: 0, base: head, edits };
  return { head, edits, ...(await unpushedCommits(cwd, remote)) };
}

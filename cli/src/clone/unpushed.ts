// What this clone has, and its repository lacks.
import { UserError } from '../../../shared/src/problem.js';
import { git, gitIfAny } from './git.js';
import { publishedOn } from './standing.js';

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

/** With no `remote`, the repository is the clone itself, and has every commit. */
export async function findUnpushed(cwd: string, remote: string | undefined): Promise<Unpushed> {
  const head = await gitIfAny(['rev-parse', '--verify', '--quiet', 'HEAD'], { cwd });
  if (head === undefined) throw new UserError('this repository has no commit yet; make one first');
  const edits = (await git(STATUS, { cwd, env: { GIT_OPTIONAL_LOCKS: '0' } })).split('\0').flatMap(editOf);
  if (remote === undefined) return { head, commits: 0, base: head, edits };
  const count = ['rev-list', '--count', '--first-parent', head, '--not', publishedOn(remote), '--'];
  const commits = Number(await git(count, { cwd }));
  const base = await gitIfAny(['rev-parse', '--verify', '--quiet', `${head}~${commits}`], { cwd });
  return { head, commits, base, edits };
}

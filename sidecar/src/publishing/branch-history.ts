// Which of a branch's commits are Muster's, and for which attempt it made each.
import { objectIdSchema } from '../../../shared/src/git-names.js';
import type { AttemptRef } from '../../../shared/src/messages.js';
import { MUSTER_IDENTITY } from '../../../shared/src/repository.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Git } from '../workspace/git.js';

const TASK = 'Muster-Task';
const GENERATION = 'Muster-Generation';
const BASE = 'Muster-Base';
const SINCE = 'Muster-Since';
const LOCAL = 'Muster-Local-Changes';
const SEPARATOR = '\x1f';
const FORMAT = '--format=%H%x1f%ce%x1f%(trailers:only,unfold,separator=%x1f)';

/** A step's work as its task had it. The change is from the tree of `from`, which is `base` with any local changes. */
export interface WorkCommits {
  base: string;
  from: string;
  commit: string;
}

/** Files that are those of `onto`, with what the work has changed since `since`. */
export interface Replay {
  onto: string;
  since: WorkCommits;
}

export interface BranchCommit {
  id: string;
  /** Its committer is Muster. One that a person has amended or rebased keeps its trailers, and is that person's. */
  isMusters: boolean;
  /** Whose work it is, by its trailers. */
  attempt?: AttemptRef;
  /** The repository's commits that its files build on. Only a commit for a named branch says that. */
  bases: string[];
  /** Without it, its files are exactly the work. */
  replay?: Replay;
  /** The user's local changes that it has, by the commit that was sent. */
  local?: string;
}

/** By these, a later push tells whose the branch is. */
export function trailersOf(
  { task_id, generation }: AttemptRef,
  { bases = [], replay, local }: Partial<BranchCommit> = {},
): Record<string, string> {
  return {
    [TASK]: task_id,
    [GENERATION]: `${generation}`,
    ...(bases.length > 0 && { [BASE]: bases.join(' ') }),
    ...(replay && { [SINCE]: [replay.since.commit, replay.since.from, replay.since.base, replay.onto].join(' ') }),
    ...(local && { [LOCAL]: local }),
  };
}

/** Those that `tip` has and `known` lack, children first. Commits of `known` need not exist. */
export async function commitsOn(git: Git, tip: string, known: readonly string[]): Promise<BranchCommit[]> {
  const range = [tip, ...known.map((commit) => `^${commit}`)].join('\n');
  const lines = await git.fed(`${range}\n`).lines('rev-list', '--topo-order', FORMAT, '--ignore-missing', '--stdin');
  return lines.flatMap((line) => {
    const [id = '', committer, ...trailers] = line.split(SEPARATOR);
    if (committer === undefined) return [];
    const trailer = (name: string): string | undefined =>
      trailers.findLast((each) => each.startsWith(`${name}: `))?.slice(name.length + 2);
    const [task_id, generation] = [trailer(TASK), Number(trailer(GENERATION))];
    const idsIn = (name: string): string[] =>
      (trailer(name) ?? '').split(' ').filter((each) => objectIdSchema.safeParse(each).success);
    const [commit, from, base, onto] = idsIn(SINCE);
    return {
      id,
      isMusters: committer === MUSTER_IDENTITY.email,
      // A commit that has landed names its task too, but no attempt.
      attempt: task_id && generation ? { task_id, generation } : undefined,
      bases: idsIn(BASE),
      replay: commit && from && base && onto ? { onto, since: { base, from, commit } } : undefined,
      local: idsIn(LOCAL)[0],
    };
  });
}

/** Muster's latest commit for a task. */
export function latestOf(history: readonly BranchCommit[], taskId: string): BranchCommit | undefined {
  return history.find(({ isMusters, attempt }) => isMusters && attempt?.task_id === taskId);
}

export function refuseIfLate(history: readonly BranchCommit[], own: AttemptRef, branch: string): void {
  const { generation = 0 } = history.find(({ attempt }) => attempt?.task_id === own.task_id)?.attempt ?? {};
  if (generation <= own.generation) return;
  throw new AttemptFailure('push_refused', `${branch} has the work of attempt ${generation}, which is newer.`);
}

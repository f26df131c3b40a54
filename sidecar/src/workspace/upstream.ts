// Tells the attempt's own commits from those of the repository.
import type { Aside } from '../../../shared/src/checkpoint.js';
import type { Checkout } from './checkout-state.js';
import { type Git, lineEnded } from './git.js';
import type { History, SideCommit } from './history.js';
import type { Mirror } from './mirror.js';

const MOST_BASES = 100;

export interface Upstream {
  mirror: Mirror;
  /** Resolves to whether the repository could be reached. */
  refreshMirror(): Promise<boolean>;
  /** Commits of unknown origin that the repository was found to lack. */
  local: Set<string>;
}

/** The commits in the history of `tips`, and not in that of `known`. Those that are missing count for nothing. */
function newCommits(
  git: Git,
  tips: readonly string[],
  known: readonly string[],
  ...flags: string[]
): Promise<string[]> {
  const input = lineEnded([...tips, ...known.map((commit) => `^${commit}`)]);
  return git.fed(input).lines('rev-list', '--ignore-missing', ...flags, '--stdin');
}

/**
 * The newest commit of the repository that `heads` build on. It moves only when the agent has brought in commits that
 * it did not make, by a rebase, a merge or a pull.
 */
export async function followBase(
  git: Git,
  { mirror, refreshMirror, local }: Upstream,
  { startBase, startHead }: Checkout,
  heads: readonly string[],
  made: ReadonlySet<string>,
): Promise<string> {
  if (heads.every((head) => head === startHead)) return startBase;
  const listed = (await newCommits(git, heads, [startBase, startHead], '--parents')).map((line) => line.split(' '));
  const brought = listed.filter(([commit = '']) => !made.has(commit) && !local.has(commit));
  if (brought.length === 0) return startBase;
  const unpublished = async (): Promise<Set<string>> => new Set(await newCommits(git, heads, await mirror.tips()));
  let own = await unpublished();
  if (brought.some(([commit = '']) => own.has(commit))) {
    // If the repository is out of reach, the base stays for now. The patch is then larger, and still right.
    const isFresh = await refreshMirror();
    own = await unpublished();
    if (isFresh) for (const [commit = ''] of brought) if (own.has(commit)) local.add(commit);
  }
  const published = brought.filter(([commit = '']) => !own.has(commit));
  const older = new Set(published.flatMap(([, ...parents]) => parents));
  const newest = published.flatMap(([commit = '']) => (older.has(commit) ? [] : commit)).slice(0, MOST_BASES);
  const candidates = await git.independent(newest);
  // After a merge of another branch, the patch must still apply to the one that the task began on.
  for (const candidate of candidates) if (await git.isAncestor(startBase, candidate)) return candidate;
  for (const head of heads) if (await git.isAncestor(startBase, head)) return startBase;
  return candidates[0] ?? startBase;
}

/** Those of `sides` that hold work which is in neither the result nor the repository. */
export async function sidesApart(
  git: Git,
  mirror: Mirror,
  { sides, remote }: History,
  result: { commits: readonly string[]; tree: string },
): Promise<SideCommit[]> {
  const known = new Set([...result.commits, ...remote]);
  const unknown = sides.filter(({ commit }) => !known.has(commit));
  if (unknown.length === 0) return [];
  const own = new Set(
    await newCommits(
      git,
      unknown.map(({ commit }) => commit),
      [...known, ...(await mirror.tips())],
    ),
  );
  const apart = unknown.filter(({ commit }) => own.delete(commit));
  const trees = await git
    .fed(lineEnded(apart.map(({ commit }) => `${commit}^{tree}`)))
    .lines('cat-file', '--batch-check=%(objectname)');
  // A stash keeps untracked files outside its tree.
  return apart.filter(({ kind }, position) => kind === 'stash' || trees[position] !== result.tree);
}

/** Gives each a name of its own in the bundle. */
export function nameAsides(sides: readonly SideCommit[]): Aside[] {
  const counts = new Map<string, number>();
  const taken: string[] = [];
  const seen = new Set<string>();
  const overlaps = (first: string, second: string): boolean =>
    `${first}/`.startsWith(`${second}/`) || `${second}/`.startsWith(`${first}/`);
  return sides.flatMap(({ kind, name, commit }) => {
    if (seen.has(commit)) return [];
    seen.add(commit);
    const count = counts.get(kind) ?? 0;
    counts.set(kind, count + 1);
    const hasName = kind === 'branch' || kind === 'tag';
    const wanted = `${kind}/${hasName ? name : count}`;
    const ref = taken.some((other) => overlaps(other, wanted.toLowerCase())) ? `${kind}-${count}` : wanted;
    taken.push(ref.toLowerCase());
    return { kind, name: name.slice(0, 1_000), commit, ref };
  });
}

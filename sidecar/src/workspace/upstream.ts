// Tells the attempt's own commits from those of the repository.
import type { Aside } from '../../../shared/src/checkpoint.js';
import { LIMITS } from '../../../shared/src/limits.js';
import type { Checkout } from './checkout-state.js';
import { type Git, type GitPath, lineEnded } from './git.js';
import type { History, SideCommit } from './history.js';
import type { Mirror } from './mirror.js';
import { diffEntries } from './trees.js';

const MOST_BASES = 100;

export interface Upstream {
  mirror: Mirror;
  /** Resolves to the commit of the task's ref, if the repository can be reached and still has that. */
  refreshMirror(): Promise<{ tip?: string } | undefined>;
  /** What refreshes have shown: commits of unknown origin that the repository lacks, and the tip of the task's ref. */
  learnt: { local: Set<string>; tip?: string };
}

/** The commits in the history of `tips`, and not in that of `known`. Those that are missing count for nothing. */
export function newCommits(
  git: Git,
  tips: readonly string[],
  known: readonly string[],
  ...flags: string[]
): Promise<string[]> {
  const input = lineEnded([...tips, ...known.map((commit) => `^${commit}`)]);
  return git.fed(input).lines('rev-list', '--ignore-missing', '--stdin', ...flags);
}

/**
 * The newest commit of the repository that `heads` build on. It moves only when the agent has brought in commits that
 * it did not make, by a rebase, a merge or a pull.
 */
export async function followBase(
  git: Git,
  { mirror, refreshMirror, learnt }: Upstream,
  { startBase, startHead, branches }: Checkout,
  heads: readonly string[],
  made: ReadonlySet<string>,
): Promise<string> {
  if (heads.every((head) => head === startHead)) return startBase;
  const listed = (await newCommits(git, heads, [startBase, startHead], '--parents')).map((line) => line.split(' '));
  const brought = listed.filter(([commit = '']) => !made.has(commit) && !learnt.local.has(commit));
  if (brought.length === 0) return startBase;
  const known = branches && new Set(branches);
  const isOthers = ([ref]: [string, string]): boolean => !known || known.has(ref) || ref.startsWith('refs/tags/');
  const unpublished = async (): Promise<Set<string>> => {
    const tips = [...(await mirror.refs())].filter(isOthers).map(([, commit]) => commit);
    return new Set(await newCommits(git, heads, learnt.tip ? [...tips, learnt.tip] : tips));
  };
  let own = await unpublished();
  if (brought.some(([commit = '']) => own.has(commit))) {
    // If the repository is out of reach, the base stays for now. The patch is then larger, and still right.
    const fresh = await refreshMirror();
    learnt.tip = fresh?.tip ?? learnt.tip;
    own = await unpublished();
    if (fresh) for (const [commit = ''] of brought) if (own.has(commit)) learnt.local.add(commit);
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
  const lacking: SideCommit[] = [];
  for (const side of apart) {
    const isHeld = lacking.length <= LIMITS.asides && (await isHeldBy(git, result.tree, side));
    if (!isHeld) lacking.push(side);
  }
  return lacking;
}

/** Whether `tree` has all that a side holds, as after `git stash apply`. */
async function isHeldBy(git: Git, tree: string, { kind, commit }: SideCommit): Promise<boolean> {
  if (kind !== 'stash') return (await git.treeOf(commit)) === tree;
  const paths = async (from: string, to: string): Promise<GitPath[]> =>
    (await diffEntries(git, from, to)).map(({ path }) => path);
  const differing = new Set(await paths(commit, tree));
  if ((await paths(`${commit}^`, commit)).some((path) => differing.has(path))) return false;
  // A stash keeps untracked files in a third parent.
  const untracked = await git.commitOf(`${commit}^3`);
  return !untracked || (await diffEntries(git, untracked, tree, '--diff-filter=a')).length === 0;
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

// From a look at the checkout to one commit that is the work, and others that stand beside it.
import type { Aside, Work } from '../../../shared/src/checkpoint.js';
import { LIMITS } from '../../../shared/src/limits.js';
import type { Built } from './build-tree.js';
import type { CheckoutReader, Look } from './checkout-reader.js';
import type { Checkout } from './checkout-state.js';
import { type Git, type GitAccess, type GitPath, shown } from './git.js';
import type { SideCommit } from './history.js';
import { filesWithMarkers, MERGE_MESSAGE, OWN_MARKER } from './merging.js';
import { startsOn } from './task-start.js';
import { onlyByTools, undoable } from './tool-files.js';
import { diffEntries, editTree, entryEdit } from './trees.js';
import { followBase, nameAsides, sidesApart, type Upstream } from './upstream.js';
import type { Vault } from './vault.js';

export interface SnapshotRules {
  /** Of the commit for what the agent left uncommitted. */
  message: string;
  /** Make that commit even if it is empty, as long as there is any work. */
  alwaysSigns: boolean;
  dropsToolFiles: boolean;
}

export interface Snapshot
  extends Built,
    Pick<Work, 'head' | 'commit' | 'branch' | 'conflict' | 'asides' | 'protect' | 'local'> {
  base: string;
  /** `base`, with the user's local changes if there are any. */
  patchBase: string;
  /** The agent has gone back behind them, so `patchBase` and `start` lack them too. */
  lacksLocalChanges: boolean;
  /** What the task began with. That is `patchBase`, unless it builds on other tasks. */
  start: string;
  /** The result's tree as the agent alone would have left it. */
  agentTree: string;
  /** Files in the result that only setup and the checks wrote. */
  toolFiles: GitPath[];
  /** The work without those files. */
  beforeSetup?: string;
  /** What holds work that only the checkout has. */
  unsaved: string[];
}

export interface Surroundings extends Upstream {
  access: GitAccess;
  vault: Vault;
  checkout: Checkout;
  reader: CheckoutReader;
  now: number;
}

interface Result {
  tree: string;
  parents: string[];
  unfinished?: SideCommit;
}

/** A conflict that can have no markers, as in a binary file, is open while the file is still one side's. */
async function hasOpenConflicts(
  git: Git,
  { listing }: Look,
  tree: string,
  parents: readonly string[],
): Promise<boolean> {
  const unmerged = listing.changes.filter(({ isUnmerged }) => isUnmerged).map(({ path }) => path);
  if (unmerged.length === 0 && parents.length === 1) return false;
  for (const parent of unmerged.length > 0 ? parents : []) {
    const changed = new Set((await diffEntries(git, parent, tree)).map(({ path }) => path));
    if (unmerged.some((path) => !changed.has(path))) return true;
  }
  return (await filesWithMarkers(git, tree, parents)).length > 0;
}

/** A merge with no conflict left is concluded. Any other, or a rebase, stays out of the result. */
async function withoutUnfinished({ vault, checkout }: Surroundings, look: Look, tree: string): Promise<Result> {
  const { git } = vault;
  const { head, listing } = look;
  const { merging = [], rebasing = undefined } = look.isIntact ? look.history : {};
  const parents = [head, ...merging];
  if (!rebasing && !(await hasOpenConflicts(git, look, tree, parents))) return { tree, parents };
  const name = rebasing ? 'rebase' : 'merge';
  const commit = await git.commit(tree, parents, `An unfinished ${name}`, checkout.madeAt);
  const unfinished: SideCommit = { kind: 'unfinished', name, commit };
  if (rebasing) return { tree: await git.treeOf(rebasing), parents: [rebasing], unfinished };
  // A merge stages all that it changes, so the rest is the agent's own.
  const own = new Set(listing.changes.filter(({ code }) => /^[.?]/.test(code)).map(({ path }) => path));
  const edits = (await diffEntries(git, head, tree)).flatMap(({ path, now }) =>
    own.has(path) ? entryEdit(path, now) : [],
  );
  return { tree: await editTree(git, vault.index('edit'), head, edits), parents: [head], unfinished };
}

/** `without` is the tree as it would be if setup and the checks had written nothing. */
async function findToolFiles(
  { vault, checkout: { tools } }: Surroundings,
  start: string,
  tree: string,
): Promise<{ paths: GitPath[]; without: string }> {
  if (tools.written.length === 0 && !tools.shielded) return { paths: [], without: tree };
  const differences = await diffEntries(vault.git, start, tree);
  const theirs = onlyByTools(tools, differences);
  const edits = undoable(theirs, differences).map(({ path, was }) => entryEdit(path, was));
  return {
    paths: theirs.map(({ path }) => path),
    without: await editTree(vault.git, vault.index('edit'), tree, edits),
  };
}

/** If the agent has only edited files, its resolution takes the place of the commit with the markers. */
async function judgeConflict(
  { vault: { git }, checkout: { conflict, startBase } }: Surroundings,
  tree: string,
  parents: string[],
): Promise<Pick<Snapshot, 'conflict'> & { concludedParents?: string[] }> {
  if (!conflict) return { conflict: null };
  // The merge may have gone with `.git`.
  const merge = await git.commitOf(conflict.commit);
  const sides = merge ? await git.lines('rev-parse', `${merge}^@`) : [startBase];
  // Elsewhere the agent may have written markers on purpose, as in a test's data.
  const known = (await filesWithMarkers(git, tree, sides)).map(shown).filter((path) => conflict.paths.includes(path));
  const moved = (await filesWithMarkers(git, tree, sides, OWN_MARKER)).map(shown);
  const paths = [...new Set([...known, ...moved])].slice(0, LIMITS.conflictsNamed);
  const changed = new Set((merge ? await diffEntries(git, merge, tree) : []).map(({ path }) => shown(path)));
  const unmarked = conflict.unmarked?.filter((path) => !changed.has(path)) ?? [];
  return {
    conflict: paths.length + unmarked.length > 0 ? { commit: conflict.commit, paths, unmarked } : null,
    concludedParents: paths.length === 0 && parents.join() === merge ? sides : undefined,
  };
}

/** The work of the tasks that this one builds on, if the agent has gone back behind it. A rebase of it is no loss. */
async function abandonedWork({ vault: { git }, checkout }: Surroundings, commit: string): Promise<SideCommit[]> {
  const { inherits, startBase, startHead } = checkout;
  if (!inherits || !(await git.commitOf(startHead)) || (await git.isAncestor(startHead, commit))) return [];
  const changed = new Set((await diffEntries(git, startBase, commit)).map(({ path }) => path));
  const isUndone = (await diffEntries(git, startBase, startHead)).some(({ path }) => !changed.has(path));
  return isUndone ? [{ kind: 'earlier', name: startHead.slice(0, 12), commit: startHead }] : [];
}

/** While the tree and the parents stay the same, so does the commit. */
async function commitOnce(
  { vault, checkout: { last }, now }: Surroundings,
  tree: string,
  parents: string[],
  message: string,
): Promise<string> {
  const madeOf = [tree, ...parents].join();
  if (last.madeOf !== madeOf) Object.assign(last, { madeOf, at: now });
  return vault.git.commit(tree, parents, message, last.at ?? now);
}

async function stillKept({ git }: Vault, asides: readonly Aside[]): Promise<Aside[]> {
  const kept: Aside[] = [];
  for (const aside of asides) if (await git.commitOf(aside.commit)) kept.push(aside);
  return kept;
}

/** New files that weigh more than `limit` together are left out. */
export async function takeSnapshot(
  around: Surroundings,
  rules: SnapshotRules,
  look: Look,
  limit: number,
): Promise<Snapshot> {
  const { vault, mirror, checkout, reader } = around;
  const { git } = vault;
  const { history } = look;
  const { inner, unsavedInner, tree: files, ...findings } = await reader.build(vault, look, limit);
  const { parents, unfinished, tree: finished } = await withoutUnfinished(around, look, files);
  const [head = ''] = parents;
  const base = await followBase(git, around, checkout, parents, history.made);
  const { start, local, protect, lacksLocalChanges } = await startsOn(vault, checkout, { base, head, tree: finished });
  const tools = await findToolFiles(around, start, finished);
  const [tree, toolFiles] = rules.dropsToolFiles ? [tools.without, []] : [finished, tools.paths];
  const { concludedParents, ...conflict } = await judgeConflict(around, tree, parents);
  const isCommitted = !concludedParents && parents.length === 1 && tree === (await git.treeOf(head));
  const needsNoCommit = isCommitted && (!rules.alwaysSigns || head === base);
  const message = concludedParents ? `${MERGE_MESSAGE}: ${rules.message}` : rules.message;
  const commit = needsNoCommit ? head : await commitOnce(around, tree, concludedParents ?? parents, message);
  const apart = await sidesApart(git, mirror, history, {
    commits: [commit, ...parents, base, checkout.startBase],
    tree,
  });
  const remembered = await stillKept(vault, look.isIntact ? checkout.carried : checkout.last.asides);
  const abandoned = concludedParents ? [] : await abandonedWork(around, commit);
  const sides = [...(unfinished ? [unfinished] : []), ...apart, ...abandoned, ...inner, ...remembered];
  return {
    ...{ base, local, lacksLocalChanges, start, protect, commit, tree, toolFiles, ...findings, ...conflict },
    patchBase: local?.commit ?? base,
    agentTree: tools.without,
    // The next attempt finds a concluded merge committed.
    head: concludedParents || parents.length > 1 ? commit : head,
    branch:
      (look.isIntact && ![checkout.branch, checkout.setupBranch].includes(history.branch) && history.branch) || null,
    beforeSetup:
      tools.without === tree
        ? undefined
        : await git.commit(tools.without, [commit], 'Without the files of setup', checkout.madeAt),
    asides: nameAsides(sides.slice(0, LIMITS.asides)),
    unsaved: [
      ...unsavedInner.map((folder) => `some of the work in ${folder}`),
      ...(sides.length > LIMITS.asides ? [`the branches and stashes after the first ${LIMITS.asides}`] : []),
    ],
  };
}

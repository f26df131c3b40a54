// Applies work as commits on HEAD. The user's uncommitted edits stay uncommitted.

import { UserError } from '../../../shared/src/problem.js';
import { applyAsEdits } from './as-edits.js';
import type { Stage } from './change.js';
import type { Checkout } from './checkout.js';
import { pickUntilConflict } from './cherry-pick.js';
import { authorshipOf, commitTree, withCommitter } from './commits.js';
import { mergeTrees } from './merge.js';
import { type Outcome, outcomeOf, type Report } from './outcome.js';
import { type Plan, planCommits } from './plan.js';
import type { GitPath } from './repository.js';
import { changedPaths, differences, type Entry, pathsOf } from './trees.js';
import { namedFromHere, undoAdvice } from './undo.js';
import { writeCheckout } from './write.js';

async function makeCommits({ repository, head }: Checkout, picks: readonly Stage[]): Promise<Outcome['commits']> {
  const committer = await withCommitter(repository);
  const signs = (await repository.ask('config', '--type=bool', 'commit.gpgSign')) === 'true';
  const made: Outcome['commits'] = [];
  for (const { commit, tree } of picks) {
    const by = await authorshipOf(repository, commit);
    const parent = made.at(-1)?.commit ?? head;
    made.push({
      commit: await commitTree(committer, tree, [parent], by, ...(signs ? ['-S'] : [])),
      subject: by.message.split('\n', 1).join(),
    });
  }
  return made;
}

/** What was staged stays so on top of `tree`, except at `conflicted`. Where the two overlap, the file still has it. */
async function indexOn(checkout: Checkout, tree: string, conflicted: ReadonlySet<GitPath>): Promise<Entry[]> {
  const { repository, committed, staged, files } = checkout;
  const merged = await mergeTrees(repository, { base: committed, ours: staged, theirs: tree });
  const overlapping = new Set(pathsOf(merged.conflicts));
  const unstaged = await changedPaths(repository, staged, files);
  const onlyStaged = [...overlapping].filter((path) => unstaged.has(path) && !conflicted.has(path));
  if (onlyStaged.length > 0) {
    const what = `what you staged of ${namedFromHere(repository, onlyStaged)} conflicts with the work, and differs from the file`;
    throw new UserError(`${what}; commit or unstage it first, or apply without --commit`);
  }
  return [
    ...(await differences(repository, staged, merged.tree)).filter(({ path }) => !overlapping.has(path)),
    ...(await differences(repository, staged, tree)).filter(({ path }) => overlapping.has(path)),
  ].map(({ now }) => now);
}

export async function applyAsCommits(plan: Plan): Promise<Report> {
  const { checkout, change } = plan;
  const { picks, stopped } = await planCommits(plan);
  if (stopped) return pickUntilConflict(plan, picks, stopped);
  const tree = picks.at(-1)?.tree;
  // HEAD needs nothing, but the work may take out local changes that were never committed.
  if (tree === undefined) return applyAsEdits(plan);
  const files = checkout.files === checkout.committed ? { tree, conflicts: [] } : plan.files;
  const conflicts = pathsOf(files.conflicts);
  const conflicted = new Set(conflicts);
  const clean = (await indexOn(checkout, tree, conflicted)).filter(({ path }) => !conflicted.has(path));
  const commits = await makeCommits(checkout, picks);
  const target = { files: files.tree, entries: [...clean, ...files.conflicts], head: commits.at(-1)?.commit };
  const { changes, copy } = await writeCheckout(checkout, target, change.label);
  const committed = await differences(checkout.repository, checkout.committed, tree);
  const outcome = outcomeOf([...changes, ...committed], conflicts, commits, copy);
  if (conflicts.length === 0) return { outcome, advice: [] };
  const advice = [
    `the work is committed, and your uncommitted edits conflict with it in ${namedFromHere(checkout.repository, conflicts)}`,
    'resolve the conflicts, then git reset -- FILE for each',
    ...(await undoAdvice(checkout, { changes, copy }, conflicts, true)),
  ];
  return { outcome, advice };
}

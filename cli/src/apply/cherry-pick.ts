// Commits that conflict with HEAD go to `git cherry-pick` itself, so that its --continue and --abort work.
import { UserError } from '../../../shared/src/problem.js';
import { GitRefusal } from '../clone/git.js';
import type { Stage } from './change.js';
import { type Checkout, unfinishedOperation } from './checkout.js';
import { withCommitter } from './commits.js';
import { statOf } from './disk.js';
import { type Outcome, outcomeOf, type Report } from './outcome.js';
import type { Plan, Stop } from './plan.js';
import { type GitPath, named } from './repository.js';
import { editedPaths, saveEdits } from './safety-copy.js';
import { changedPaths, type Difference, differences, isAbsent, pathsOf, setEntries, unmergedEntries } from './trees.js';
import { namedFromHere } from './undo.js';
import { saveUnfiltered } from './unfiltered.js';
import { failAfterUndoing, refuseObstacles, restoreFiles, uninterrupted, writeCheckout } from './write.js';

/** To resolve such a conflict would be to commit the user's edits under the agent's name. */
async function refuseIfOnEdits({ checkout, change, files }: Plan, conflicts: readonly GitPath[]): Promise<void> {
  const edited = await editedPaths(checkout);
  const fitsEdits = checkout.files !== checkout.committed && files.conflicts.length === 0;
  if (!fitsEdits && !(change.isOnLocalChanges && conflicts.some((path) => edited.has(path)))) return;
  const ways = 'commit them first, or apply without --commit';
  throw new UserError(`in ${named(conflicts)} the work builds on edits that you have not committed; ${ways}`);
}

/** Git picks only onto an index with nothing staged, and writes no file that has edits. */
async function hasEditsInTheWay({ checkout, touched }: Plan, written: readonly Difference[]): Promise<boolean> {
  const { repository, committed, staged, files } = checkout;
  const paths = new Set([...touched, ...pathsOf(written)]);
  const edits = await differences(repository, committed, files);
  return staged !== committed || edits.some(({ path, was }) => isAbsent(was) || paths.has(path));
}

/** Returns the safety copy, which is then also the newest stash. */
async function stashEdits(checkout: Checkout, label: string): Promise<string> {
  const { repository, committed, staged, files } = checkout;
  const edits = [
    ...(await differences(repository, staged, committed)),
    ...(await differences(repository, files, committed)),
  ];
  const { copy } = await writeCheckout(checkout, { files: committed, entries: edits.map(({ now }) => now) }, label);
  return copy as string;
}

async function putBack(checkout: Checkout, trees: readonly string[]): Promise<void> {
  const { repository, head, committed, staged, files } = checkout;
  await repository.run(['cherry-pick', '--quit']);
  await repository.run(['reset', '--quiet', head, '--']);
  await setEntries(
    repository,
    (await differences(repository, committed, staged)).map(({ now }) => now),
  );
  for (const tree of trees) await restoreFiles(checkout, await differences(repository, files, tree));
}

async function commitsSince({ repository, head }: Checkout): Promise<Outcome['commits']> {
  const listed = await repository.run([
    'rev-list',
    '--reverse',
    '--encoding=UTF-8',
    '--format=oneline',
    'HEAD',
    `^${head}`,
    '--',
  ]);
  return [...listed.matchAll(/^(\w+) (.*)$/gm)].map(([, commit = '', subject = '']) => ({ commit, subject }));
}

export async function pickUntilConflict(plan: Plan, picks: readonly Stage[], { rest, merged }: Stop): Promise<Report> {
  const { checkout, change } = plan;
  const { repository, committed, files } = checkout;
  await refuseIfOnEdits(plan, pathsOf(merged.conflicts));
  const written = await differences(repository, committed, merged.tree);
  const mustStash = await hasEditsInTheWay(plan, written);
  refuseObstacles(checkout, await differences(repository, files, merged.tree));
  refuseObstacles(checkout, await differences(repository, files, plan.files.tree));
  const committer = await withCommitter(repository);
  // By the line that -x adds, a second apply knows work whose conflict was resolved.
  const pick = ['cherry-pick', '-x', '--no-rerere-autoupdate', '--allow-empty-message'];
  // Stashing saves the files that have edits.
  const edited = mustStash ? await changedPaths(repository, committed, files) : new Set();
  const atRisk = new Set([...plan.touched, ...pathsOf(written)]);
  await saveUnfiltered(
    checkout,
    [...atRisk].filter((path) => !edited.has(path)),
  );
  const copy = await uninterrupted(async () => {
    const saved = await (mustStash ? stashEdits(checkout, change.label) : saveEdits(checkout, change.label, []));
    try {
      await committer.run([...pick, ...picks.map(({ commit }) => commit), ...rest]).catch(async (error: unknown) => {
        if (!(error instanceof GitRefusal) || (await unmergedEntries(repository)).length === 0) throw error;
      });
      if (saved && mustStash) await committer.run(['stash', 'store', '-m', `Before ${change.label}`, saved]);
    } catch (error) {
      const trees = [merged.tree, ...picks.map(({ tree }) => tree).reverse(), committed];
      await failAfterUndoing(error, () => putBack(checkout, trees));
    }
    return saved;
  });
  const conflicts = pathsOf(await unmergedEntries(repository));
  const advice = (await unfinishedOperation(repository))
    ? [
        `resolve the conflicts in ${namedFromHere(repository, conflicts)}, git add each file, then git cherry-pick --continue`,
        'to undo it all: git cherry-pick --abort',
      ]
    : [];
  // With --index, git refuses a staged edit that is merely near one of the work's.
  const pop = 'git stash pop --index || git stash pop';
  if (mustStash) advice.push(`your uncommitted edits were in the way, and are stashed as ${copy}; afterwards: ${pop}`);
  else if (copy) advice.push(`your uncommitted edits are where they were, and a copy is in ${copy}`);
  // Git has its own name for a file that makes way for a folder.
  const changes = written.filter(({ path, now }) => isAbsent(now) || statOf(repository, path));
  return { outcome: outcomeOf(changes, conflicts, await commitsSince(checkout), copy), advice };
}

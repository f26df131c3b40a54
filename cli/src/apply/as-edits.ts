// Applies work to the user's files, and leaves HEAD alone.
import type { Checkout } from './checkout.js';
import { nothingDone, outcomeOf, type Report } from './outcome.js';
import type { Plan } from './plan.js';
import { changedPaths, type Difference, differences, type Entry, isAbsent, isSubmodule, pathsOf } from './trees.js';
import { namedFromHere, undoAdvice } from './undo.js';
import { writeCheckout } from './write.js';

const EXECUTABLE = '100755';

/**
 * As after `git stash pop`, a conflict has the rest of the work staged, which leaves the conflicts to `git diff`.
 * A tracked file with unstaged edits is left out, since that would stage them.
 */
async function entriesAroundConflict({ checkout, files }: Plan): Promise<Entry[]> {
  const { repository, committed, staged } = checkout;
  const conflicted = new Set(pathsOf(files.conflicts));
  const unstaged = await changedPaths(repository, staged, checkout.files);
  const stagedByUser = await changedPaths(repository, committed, staged);
  const clean = (await differences(repository, staged, files.tree)).filter(
    ({ path, was }) => !conflicted.has(path) && (!unstaged.has(path) || (isAbsent(was) && !stagedByUser.has(path))),
  );
  return [...clean.map(({ now }) => now), ...files.conflicts];
}

/** Which commit a submodule is at can be said only in the index. */
async function submoduleEntries({ checkout, files }: Plan): Promise<Entry[]> {
  const changes = await differences(checkout.repository, checkout.files, files.tree);
  return changes.filter(({ was, now }) => isSubmodule(was) || isSubmodule(now)).map(({ now }) => now);
}

/** What `git status` will not show, and `git add --all` would pass over. */
async function unseenByGit({ repository }: Checkout, changes: readonly Difference[]): Promise<string[]> {
  const added = pathsOf(changes.filter(({ was }) => isAbsent(was)));
  // With "./", a name that begins with a colon is no pattern. The status is 1 if none is ignored.
  const ignored = await repository
    .records(
      ['check-ignore', '-z', '--stdin'],
      added.map((path) => `./${path}`),
    )
    .then(
      (paths) => paths.map((path) => path.slice(2)),
      () => [],
    );
  const seesModes = (await repository.ask('config', '--type=bool', 'core.fileMode')) !== 'false';
  const modes = changes.filter(
    ({ was, now }) => !isAbsent(now) && (was.mode === EXECUTABLE) !== (now.mode === EXECUTABLE),
  );
  return [
    ...(ignored.length > 0
      ? [`git ignores the work's new ${namedFromHere(repository, ignored)}; git add --force takes them`]
      : []),
    ...(modes.length > 0 && !seesModes
      ? [
          `core.fileMode is off, so git misses the new mode of ${namedFromHere(repository, pathsOf(modes))}; git add --chmod sets it`,
        ]
      : []),
  ];
}

export async function applyAsEdits(plan: Plan): Promise<Report> {
  const { checkout, change, files } = plan;
  const conflicts = pathsOf(files.conflicts);
  if (files.tree === checkout.files && conflicts.length === 0) return nothingDone('already_there');
  const entries = await (conflicts.length > 0 ? entriesAroundConflict(plan) : submoduleEntries(plan));
  const { changes, copy } = await writeCheckout(checkout, { files: files.tree, entries }, change.label);
  const advice = await unseenByGit(checkout, changes);
  if (conflicts.length > 0) {
    advice.push(
      `resolve the conflicts in ${namedFromHere(checkout.repository, conflicts)}, then git add each file`,
      ...(await undoAdvice(checkout, { changes, copy }, conflicts, false)),
    );
  }
  return { outcome: outcomeOf(changes, conflicts, [], copy), advice };
}

// What a task is told of work that is not in its result, and how to get it.
import { type Aside, fetchedRef } from '../../../shared/src/checkpoint.js';
import { firstFew } from '../../../shared/src/first-few.js';
import { formatBytes } from '../../../shared/src/limits.js';
import type { AttemptRef } from '../../../shared/src/messages.js';
import type { Warning } from '../../../shared/src/result.js';
import { shellQuote } from '../../../shared/src/shell.js';
import { shown } from '../workspace/git.js';
import type { Bulk } from '../workspace/oversize.js';
import type { Recording } from '../workspace/packing.js';
import type { Snapshot } from '../workspace/snapshot.js';

const NAMES_IN_MESSAGE = 10;
const NAME_LENGTH = 400;
const ASIDES_NAMED = 20;

export function some(names: readonly string[], most: number = NAMES_IN_MESSAGE, separator = ', '): string {
  const first = names.slice(0, most).map((name) => name.slice(0, NAME_LENGTH));
  return firstFew(first, most, separator, names.length);
}

export function describeAside({ kind, name }: Pick<Aside, 'kind' | 'name'>): string {
  const quoted = JSON.stringify(name.slice(0, NAME_LENGTH));
  const descriptions: Record<Aside['kind'], string> = {
    stash: `the stash ${quoted}`,
    branch: `the commits on the branch ${quoted}`,
    tag: `the commits of the tag ${quoted}`,
    detached: `the commits up to ${name}, which are on no branch`,
    earlier: 'all of the work that this task started from',
    unfinished: `a ${name} that was left half done`,
    submodule: `the changes in the submodule ${quoted}`,
    worktree: `the uncommitted changes in the worktree ${quoted}`,
  };
  return descriptions[kind];
}

/** `refOf` gives the name that `muster fetch` gives to a ref of the bundle. */
function commandFor({ kind, name, ref }: Aside, refOf: (ref: string) => string): string {
  const own = refOf(ref);
  if (kind === 'stash') return `git checkout ${own}~ && git stash apply ${own}`;
  if (kind === 'worktree') return `git show ${own}:changes.patch`;
  if (kind !== 'submodule') return `git checkout ${own}`;
  const ready = `git checkout ${refOf('work')} && git submodule update --init --recursive`;
  return `${ready} && git show ${own}:changes.patch | git -C ${shellQuote(name)} apply`;
}

function savedAsides({ task_id, generation }: AttemptRef, asides: readonly Aside[]): string[] {
  const fetch = `muster fetch ${task_id} --generation ${generation}`;
  const messages = asides.slice(0, ASIDES_NAMED).map((aside) => {
    const command = commandFor(aside, (ref) => shellQuote(fetchedRef(task_id, generation, ref)));
    return `The result does not hold ${describeAside(aside)}. In a clone, run \`${fetch}\`, and then \`${command}\`.`;
  });
  const more = asides.length - ASIDES_NAMED;
  return more > 0 ? [...messages, `The same goes for ${more} more, which \`${fetch}\` lists.`] : messages;
}

const describeBulk = ({ path, bytes, files }: Bulk): string =>
  `${shown(path)} (${formatBytes(bytes)}${files.length > 1 ? ` in ${files.length} files` : ''})`;

export interface Delivered extends Pick<Recording, 'snapshot' | 'historyFault' | 'cut' | 'missingLfs'> {
  /** A hub of the first release takes only the patch. */
  hasBundle: boolean;
  dropsToolFiles: boolean;
}

/** `isOnlyHere` says that the work which it speaks of is nowhere but in the checkout. */
type Finding = Warning & { isOnlyHere?: boolean };

function* onConflicts({ conflict }: Snapshot): Generator<Finding> {
  if (conflict?.paths.length) {
    yield {
      code: 'merge_conflict',
      message: `The merge of the earlier work still has conflict markers in ${some(conflict.paths)}.`,
    };
  }
  if (!conflict?.unmarked?.length) return;
  const where = `The earlier work conflicts in ${some(conflict.unmarked)}, where no marker can show it.`;
  yield {
    code: 'conflict_untouched',
    message: `${where} The agent left one side's version. The tasks that this one starts from have the others.`,
  };
}

function* onHistory(attempt: AttemptRef, { snapshot, historyFault, hasBundle, cut }: Delivered): Generator<Finding> {
  const code = 'work_set_aside';
  const areSaved = hasBundle && historyFault === undefined;
  if (areSaved) for (const message of savedAsides(attempt, snapshot.asides)) yield { code, message };
  const unsaved = [...(areSaved ? [] : snapshot.asides.map(describeAside)), ...snapshot.unsaved];
  if (unsaved.length > 0)
    yield { code, message: `Only the checkout that is kept holds ${some(unsaved)}.`, isOnlyHere: true };
  if (!hasBundle || historyFault === undefined || cut) return;
  yield {
    code: 'history_left_out',
    message: `The hub has the result, and not the agent's own commits: ${historyFault}.`,
    isOnlyHere: true,
  };
}

function* onFiles({ snapshot, cut, missingLfs, dropsToolFiles }: Delivered): Generator<Finding> {
  const { unreadable, toolFiles } = snapshot;
  const leftOut = snapshot.leftOut.filter(({ isByTools }) => !dropsToolFiles || !isByTools);
  const advice = 'If they are not needed, list them in .gitignore.';
  if (leftOut.length > 0) {
    const message = `The new files are too large to deliver, so the largest were left out: ${some(leftOut.map(describeBulk))}. ${advice}`;
    yield { code: 'files_left_out', message, isOnlyHere: leftOut.some(({ isByTools }) => !isByTools) };
  }
  if (cut) {
    const message = `The work is too large to deliver. The hub lacks the agent's commits, and ${some(cut.map(describeBulk))}. ${advice}`;
    yield { code: 'commits_too_large', message, isOnlyHere: true };
  }
  if (unreadable.length > 0)
    yield { code: 'patch_incomplete', message: `Git could not read ${some(unreadable.map(shown))}.`, isOnlyHere: true };
  if (missingLfs.length > 0) {
    const message = `The result has only a Git LFS pointer, and not the content, for ${some(missingLfs.map(shown))}.`;
    yield { code: 'lfs_missing', message, isOnlyHere: true };
  }
  if (toolFiles.length === 0) return;
  const how = 'To leave such files out, set "workspace.setup_changes" to "drop"';
  yield {
    code: 'setup_changed_files',
    message: `The patch holds what setup or the checks wrote: ${some(toolFiles.map(shown))}. ${how}.`,
  };
}

export function warningsOn(attempt: AttemptRef, delivered: Delivered): Finding[] {
  return [...onConflicts(delivered.snapshot), ...onHistory(attempt, delivered), ...onFiles(delivered)];
}

// What a task is told of work that is not in its result, and how to get it.
import { type Aside, fetchedRef } from '../../../shared/src/checkpoint.js';
import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import type { AttemptRef } from '../../../shared/src/messages.js';
import type { Warning } from '../../../shared/src/result.js';
import { shellQuote } from '../../../shared/src/shell.js';
import { shown } from '../workspace/git.js';
import type { Bulk } from '../workspace/oversize.js';
import type { Snapshot } from '../workspace/snapshot.js';

const NAMES_IN_MESSAGE = 10;
const NAME_LENGTH = 200;
const ASIDES_NAMED = 20;

export function some(names: readonly string[], most: number = NAMES_IN_MESSAGE): string {
  const more = names.length - most;
  const first = names.slice(0, most).map((name) => name.slice(0, NAME_LENGTH));
  return first.join(', ') + (more > 0 ? ` and ${more} more` : '');
}

export function describeAside({ kind, name }: Pick<Aside, 'kind' | 'name'>): string {
  const quoted = JSON.stringify(name.slice(0, NAME_LENGTH));
  const descriptions: Record<Aside['kind'], string> = {
    stash: `the stash ${quoted}`,
    branch: `the commits on the branch ${quoted}`,
    tag: `the commits of the tag ${quoted}`,
    detached: `the commits up to ${name}, which are on no branch`,
    unfinished: `a ${name} that was left half done`,
    submodule: `the changes in the submodule ${quoted}`,
    worktree: `the uncommitted changes in the worktree ${quoted}`,
  };
  return descriptions[kind];
}

function commandFor({ kind, name }: Aside, ref: string): string {
  if (kind === 'stash') return `git stash apply ${ref}`;
  if (kind === 'submodule') return `git show ${ref}:changes.patch | git -C ${shellQuote(name)} apply`;
  return kind === 'worktree' ? `git show ${ref}:changes.patch` : `git checkout ${ref}`;
}

function savedAsides({ task_id, generation }: AttemptRef, asides: readonly Aside[]): string[] {
  const fetch = `muster fetch ${task_id} --generation ${generation}`;
  const messages = asides.slice(0, ASIDES_NAMED).map((aside) => {
    const command = commandFor(aside, shellQuote(fetchedRef(task_id, generation, aside.ref)));
    return `The result does not hold ${describeAside(aside)}. In a clone, run \`${fetch}\`, and then \`${command}\`.`;
  });
  const more = asides.length - ASIDES_NAMED;
  return more > 0 ? [...messages, `The same goes for ${more} more, which \`${fetch}\` lists.`] : messages;
}

const describeBulk = ({ path, bytes, files }: Bulk): string =>
  `${shown(path)} (${formatBytes(bytes)}${files.length > 1 ? ` in ${files.length} files` : ''})`;

export interface Delivered {
  snapshot: Snapshot;
  /** Why the hub has the result alone. */
  historyFault?: string;
  /** A hub of the first release takes only the patch. */
  hasBundle: boolean;
  /** What setup or the checks wrote, and can write again. */
  isByTools(path: string): boolean;
  dropsToolFiles: boolean;
}

/** `needsCheckout` says that some work is nowhere else. */
export function warningsOn(attempt: AttemptRef, delivered: Delivered): { warnings: Warning[]; needsCheckout: boolean } {
  const { snapshot, historyFault, hasBundle, isByTools, dropsToolFiles } = delivered;
  const { asides, toolFiles, unreadable, unsaved, conflict, untouchedConflicts } = snapshot;
  const warnings: Warning[] = [];
  const warn = (code: string, message: string): void => void warnings.push({ code, message });
  const areAsidesSaved = hasBundle && historyFault === undefined;
  const onlyHere = [...(areAsidesSaved ? [] : asides.map(describeAside)), ...unsaved];
  const leftOut = snapshot.leftOut.filter(({ path }) => !dropsToolFiles || !isByTools(path));
  if (conflict)
    warn('merge_conflict', `The merge of the earlier work still has conflict markers in ${some(conflict.paths)}.`);
  if (untouchedConflicts.length > 0) {
    const paths = some(untouchedConflicts.map(shown));
    warn(
      'conflict_untouched',
      `The earlier work conflicts in ${paths}, where no marker can show it, and the agent left one side's version as it was. The tasks that this one starts from have the others.`,
    );
  }
  if (areAsidesSaved) for (const message of savedAsides(attempt, asides)) warn('work_set_aside', message);
  if (onlyHere.length > 0) warn('work_set_aside', `Only the checkout that is kept holds ${some(onlyHere)}.`);
  if (hasBundle && historyFault !== undefined) {
    warn('history_left_out', `The hub has the result, and not the agent's own commits: ${historyFault}.`);
  }
  if (leftOut.length > 0) {
    const limit = `The new files are too large to deliver (${formatBytes(LIMITS.newFileBytes)} at most)`;
    warn(
      'files_left_out',
      `${limit}, so the largest were left out: ${some(leftOut.map(describeBulk))}. If they are not needed, list them in .gitignore.`,
    );
  }
  if (unreadable.length > 0) warn('patch_incomplete', `Git could not read ${some(unreadable.map(shown))}.`);
  if (toolFiles.length > 0) {
    const advice = 'To leave such files out, set "workspace.setup_changes" to "drop"';
    warn('setup_changed_files', `The patch holds what setup wrote: ${some(toolFiles.map(shown))}. ${advice}.`);
  }
  const needsCheckout =
    onlyHere.length + unreadable.length > 0 ||
    (hasBundle && historyFault !== undefined) ||
    leftOut.some(({ path }) => !isByTools(path));
  return { warnings, needsCheckout };
}

// How the CLI and the dashboard describe what an attempt has saved, so that the two agree.
import type { Aside } from '../src/checkpoint.js';
import type { Warning } from '../src/result.js';
import type { Attempt } from '../src/task.js';

/** The warning of an attempt that could not deliver all of its work. */
export function unsavedWork({ result }: Pick<Attempt, 'result'>): Warning | undefined {
  return result?.warnings.find(({ code }) => code === 'work_not_saved');
}

/** Why the attempt's checkpoint is not the work as the attempt ended it. Nothing if it is. */
export function whyNotFinal(attempt: Attempt): string | undefined {
  if (attempt.outcome === null) return 'the attempt is still running';
  if (attempt.checkpoint?.late) return 'it came after the attempt had closed, so no task or attempt starts from it';
  if (unsavedWork(attempt)) return 'the attempt could not deliver its later work';
  return attempt.result ? undefined : 'the attempt left no result, and may have done more';
}

const ASIDE_TITLES: Record<Aside['kind'], string> = {
  stash: 'a stash',
  branch: 'a branch',
  tag: 'a tag',
  detached: 'commits on no branch',
  earlier: 'the work that the task started from',
  unfinished: 'an unfinished operation',
  submodule: 'edits in a submodule',
  worktree: 'edits in another worktree',
};

export function asideTitle({ kind, name }: Aside): string {
  // A newer hub may know more kinds.
  const title = Object.hasOwn(ASIDE_TITLES, kind) ? ASIDE_TITLES[kind] : kind;
  return name ? `${title}: ${name}` : title;
}

// What a task began with, which its own changes are measured against, whatever it has committed since and however
// many attempts it has had.
import type { Checkout, Start } from './checkout-state.js';
import type { Imported } from './earlier-work.js';
import { diffEntries, editTree, entryEdit } from './trees.js';
import type { Vault } from './vault.js';

interface Beginning {
  /** What the checkout begins as. */
  merged: Start;
  /** The task's own earlier attempt, if this one carries on from that. */
  own?: Imported;
  /** The task that it follows, if it starts from that one's work alone. */
  followed?: Imported;
  protect: string[];
}

/** An earlier attempt of which only the patch could be used has no start, so all of its patch counts as its own. */
export function findStarts({ merged, own, followed, protect }: Beginning): Pick<Checkout, 'start' | 'protect'> {
  const start = own ? { commit: own.work?.start ?? own.base, base: own.base } : merged;
  if (protect.length === 0) return { start };
  // A follow-up with the same globs must put back what the earlier task changed, and may do so.
  const earlier = own ?? followed;
  const guard = earlier?.work?.protect;
  const isSame = earlier && guard && JSON.stringify(guard.globs) === JSON.stringify(protect);
  return { start, protect: { globs: protect, start: isSame ? { commit: guard.start, base: earlier.base } : start } };
}

/** `start` as it would be on `base`, so that the commits which a pull or a rebase brought are nobody's changes. */
export async function startOn(vault: Vault, start: Start, base: string, time: number): Promise<string> {
  const { git } = vault;
  // It may have gone with `.git`.
  if (start.commit === start.base || !(await git.commitOf(start.commit))) return base;
  if (start.base === base) return start.commit;
  const edits = (await diffEntries(git, start.base, start.commit)).map(({ path, now }) => entryEdit(path, now));
  return git.commit(await editTree(git, vault.file('edit'), base, edits), [base], 'What the task began with', time);
}

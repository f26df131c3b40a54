// What a task began with, which its own changes are measured against, whatever it has committed since and however
// many attempts it has had.
import type { Checkout, Start } from './checkout-state.js';
import type { Imported } from './earlier-work.js';
import type { Git } from './git.js';
import { diffEntries, editTree, entryEdit } from './trees.js';
import type { Vault } from './vault.js';

const MESSAGE = 'What the task began with';

interface Beginning {
  /** What the checkout begins as. */
  merged: Start;
  /** The task's own earlier attempt, if this one carries on from that. */
  own?: Imported;
  /** The task that it follows, if it starts from that one's work alone. */
  followed?: Imported;
  protect: string[];
}

/** `commit` with the change from one tree to another laid over it, file by file. */
async function withChange(git: Git, index: string, commit: string, from: string, to: string): Promise<string> {
  const edits = (await diffEntries(git, from, to)).map(({ path, now }) => entryEdit(path, now));
  return editTree(git, index, commit, edits);
}

/** A follow-up that keeps the earlier task's globs must put back what that task's agent changed, and may do so. */
async function inheritProtection(
  git: Git,
  index: string,
  { work, base }: Imported,
  globs: string[],
): Promise<Checkout['protect']> {
  if (!work?.protect?.globs.every((glob) => globs.includes(glob))) return undefined;
  const { protect, before_setup, commit } = work;
  if (!before_setup) return { globs: protect.globs, start: { commit: protect.start, base } };
  // What its setup and checks wrote is in the checkout now, and is no agent's doing.
  const tree = await withChange(git, index, protect.start, before_setup, commit);
  return {
    globs: protect.globs,
    start: { commit: await git.commit(tree, [base], MESSAGE, await git.newestTime([base])), base },
  };
}

/**
 * An earlier attempt of which only the patch could be used has no start, so all of its patch counts as its own.
 * `index` is a scratch file.
 */
export async function findStarts(
  git: Git,
  index: string,
  { merged, own, followed, protect: globs }: Beginning,
): Promise<Pick<Checkout, 'start' | 'protect'>> {
  const start = own ? { commit: own.work?.start ?? own.base, base: own.base } : merged;
  if (globs.length === 0) return { start };
  const kept = own?.work?.protect;
  if (own && kept) return { start, protect: { globs: kept.globs, start: { commit: kept.start, base: own.base } } };
  return { start, protect: (followed && (await inheritProtection(git, index, followed, globs))) ?? { globs, start } };
}

/** `start` as it would be on `base`, so that the commits which a pull or a rebase brought are nobody's changes. */
export async function startOn(vault: Vault, start: Start, base: string, time: number): Promise<string> {
  const { git } = vault;
  // It may have gone with `.git`.
  if (start.commit === start.base || !(await git.commitOf(start.commit))) return base;
  if (start.base === base) return start.commit;
  return git.commit(await withChange(git, vault.file('edit'), base, start.base, start.commit), [base], MESSAGE, time);
}

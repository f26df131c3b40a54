// What a task began with, which its own changes are measured against, whatever it has committed since and however
// many attempts it has had.
import { writeFile } from 'node:fs/promises';
import type { Work } from '../../../shared/src/checkpoint.js';
import type { Checkout, Start } from './checkout-state.js';
import type { Imported } from './earlier-work.js';
import type { Git } from './git.js';
import { hasLeftLocalChanges } from './local-changes.js';
import { diffEntries, type Entry, EXECUTABLE, editTree, entryEdit, PLAIN_FILE } from './trees.js';
import type { Vault } from './vault.js';

const MESSAGE = 'What the task began with';
/** Each costs five processes. Past this many, the repository's changes to a file count as the agent's. */
const FILES_MERGED = 100;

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

/** Both changes to one text file. Where they meet, those of `second` stay. Nothing for any other kind of file. */
async function mergeFile(vault: Vault, was: Entry, first: Entry, second: Entry): Promise<Entry | undefined> {
  const { git } = vault;
  const sides = [first, was, second];
  if (!sides.every(({ mode }) => mode === PLAIN_FILE || mode === EXECUTABLE)) return undefined;
  const files = sides.map((_, index) => vault.file(`side-${index}`));
  for (const [index, { id }] of sides.entries())
    await writeFile(files[index] as string, await git.bytes('cat-file', 'blob', id));
  const merged = await git.try('merge-file', '--stdout', '--theirs', ...files);
  if (merged.code !== 0) return undefined;
  return { mode: first.mode, id: await git.fed(merged.stdout).run('hash-object', '-w', '--no-filters', '--stdin') };
}

/** `start` as it would be on `base`, so that the commits which a pull or a rebase brought are nobody's changes. */
async function startOn(vault: Vault, start: Start, base: string, time: number): Promise<string> {
  const { git } = vault;
  // It may have gone with `.git`.
  if (start.commit === start.base || !(await git.commitOf(start.commit))) return base;
  if (start.base === base) return start.commit;
  const brought = new Map((await diffEntries(git, start.base, base)).map(({ path, now }) => [path, now]));
  const edits: string[] = [];
  let merges = 0;
  for (const { path, was, now } of await diffEntries(git, start.base, start.commit)) {
    const theirs = brought.get(path);
    const needsMerge = theirs && theirs.id !== now.id && merges++ < FILES_MERGED;
    edits.push(entryEdit(path, (needsMerge && (await mergeFile(vault, was, now, theirs))) || now));
  }
  return git.commit(await editTree(git, vault.index('edit'), base, edits), [base], MESSAGE, time);
}

/** What the checkout's work is measured against, now that it builds on `base`. */
export async function startsOn(
  vault: Vault,
  checkout: Checkout,
  now: Record<'base' | 'head' | 'tree', string>,
): Promise<Pick<Work, 'local' | 'protect'> & { start: string; lacksLocalChanges: boolean }> {
  const { base } = now;
  const { local, protect, madeAt } = checkout;
  const withLocal = local && (await startOn(vault, local, base, madeAt));
  const lacksLocalChanges =
    withLocal !== undefined && (await hasLeftLocalChanges(vault.git, { ...now, local: withLocal }));
  const place = async (start: Start): Promise<string> =>
    lacksLocalChanges ? base : startOn(vault, start, base, madeAt);
  return {
    lacksLocalChanges,
    start: await place(checkout.start),
    local: local && { commit: (!lacksLocalChanges && withLocal) || base, sent: local.sent },
    protect: protect && { globs: protect.globs, start: await place(protect.start) },
  };
}

// Writes a snapshot's patch and bundle, each within its limit.
import { createHash } from 'node:crypto';
import { closeSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { BUNDLE_REFS, type Work } from '../../../shared/src/checkpoint.js';
import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { Checkout } from './checkout-state.js';
import type { Git } from './git.js';
import { collectLfs } from './lfs.js';
import type { Snapshot } from './snapshot.js';
import { patchCommand } from './trees.js';
import type { Vault } from './vault.js';

/** What a push needs. `lfs` is the new LFS content of all the history. */
export interface Pushable {
  snapshot: Snapshot;
  lfs: string | null;
}

export class TooLarge extends Error {
  override name = 'TooLarge';
  /** The repository may take what the hub does not. */
  pushable?: Pushable;
}

export interface Recording extends Pushable {
  work: Work;
  files: { patch: string; bundle: string };
  /** Why the bundle has the result alone, without the agent's commits and what is set aside. */
  historyFault?: string;
}

/** Returns the hash of what git printed. `file` is replaced only once all of it is there. */
async function saveOutput(git: Git, command: string[], file: string, what: string, limit: number): Promise<string> {
  const draft = `${file}.draft`;
  const descriptor = openSync(draft, 'w', 0o600);
  const hash = createHash('sha256');
  let size = 0;
  try {
    const ran = await git.stream(
      (chunk) => {
        size += chunk.length;
        if (size > limit) throw new TooLarge(`${what} is past the limit of ${formatBytes(limit)}`);
        hash.update(chunk);
        writeFileSync(descriptor, chunk);
      },
      ...command,
    );
    if (ran.code !== 0) throw git.failure(`Cannot write ${what}`, ran);
    renameSync(draft, file);
    return hash.digest('hex');
  } finally {
    closeSync(descriptor);
    rmSync(draft, { force: true });
  }
}

type Commits = Pick<Work, 'base_commit' | 'commit' | 'head' | 'asides' | 'lfs' | 'conflict'>;

async function writeBundle(
  vault: Vault,
  { base_commit, commit, head, asides, lfs }: Commits,
  file: string,
): Promise<string | null> {
  const named = [
    ['work', commit],
    ['head', head],
    ...(lfs ? [['lfs', lfs]] : []),
    ...asides.map((aside) => [aside.ref, aside.commit]),
  ];
  const refs = new Map(named.map(([name, id]) => [BUNDLE_REFS + name, id as string]));
  const range = [...new Set(refs.values()), `^${base_commit}`];
  if ((await vault.git.run('rev-list', '--max-count=1', ...range)) === '') return null;
  await vault.setRefs(refs);
  const command = ['bundle', 'create', '--quiet', '-', `--glob=${BUNDLE_REFS}*`, `^${base_commit}`];
  return saveOutput(vault.git, command, file, 'the bundle', LIMITS.checkpointPartBytes);
}

/** Throws `TooLarge` if the patch is. */
export async function pack(vault: Vault, checkout: Checkout, snapshot: Snapshot, message: string): Promise<Recording> {
  const { git } = vault;
  const { base, commit, head, asides, conflict, branch, tree } = snapshot;
  const files = { patch: vault.file('changes.patch'), bundle: vault.file('work.bundle') };
  const lfsOf = async (tip: string, others: readonly string[]): Promise<{ lfs: string | null; filled?: string }> => {
    const content = await collectLfs(git, { base, commit: tip, others }, vault.lfsStores, vault.file('edit'));
    const lfs = content ? await git.commit(content.objects, [], 'Git LFS content', checkout.madeAt) : null;
    return { lfs, filled: content?.filled };
  };
  const { lfs, filled } = await lfsOf(
    commit,
    asides.map((aside) => aside.commit),
  );
  const patch = await saveOutput(
    git,
    patchCommand(base, filled ?? tree),
    files.patch,
    'the patch',
    LIMITS.artifactBytes,
  ).catch((error) => {
    if (error instanceof TooLarge) error.pushable = { snapshot, lfs };
    throw error;
  });
  const rest = { branch, ref: checkout.ref, patch };
  const whole: Commits = { base_commit: base, commit, head, asides, lfs, conflict };
  try {
    const bundle = await writeBundle(vault, whole, files.bundle);
    if (bundle) await vault.keepOnly(files.bundle);
    return { work: { ...whole, ...rest, bundle }, files, snapshot, lfs };
  } catch (error) {
    // A file that was committed and removed again may make the history too large, although the result is small.
    const alone = await git.commit(tree, [base], message, checkout.madeAt);
    const bare: Commits = {
      base_commit: base,
      commit: alone,
      head: base,
      asides: [],
      conflict: null,
      lfs: (await lfsOf(alone, [])).lfs,
    };
    const bundle = await writeBundle(vault, bare, files.bundle);
    return { work: { ...bare, ...rest, bundle }, files, snapshot, lfs, historyFault: messageOf(error) };
  }
}

// Writes a snapshot's patch and bundle, each within its limit.
import { createHash } from 'node:crypto';
import { closeSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { BUNDLE_REFS, type Work } from '../../../shared/src/checkpoint.js';
import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { Checkout } from './checkout-state.js';
import { countChanges } from './count-changes.js';
import { type Git, type GitPath, onDisk } from './git.js';
import { collectLfs, type LfsContent } from './lfs.js';
import { type Bulk, chooseLeftOut } from './oversize.js';
import type { Snapshot } from './snapshot.js';
import { diffEntries, editTree, entryEdit, patchCommand } from './trees.js';
import type { Vault } from './vault.js';
import { statsOf } from './work-tree.js';

export class TooLarge extends Error {
  override name = 'TooLarge';
}

export interface Recording {
  /** All of the work, which a push takes. `work` may be less. */
  snapshot: Snapshot;
  /** The new LFS content of all the history. */
  lfs: string | null;
  /** New pointers whose content was not found. */
  missingLfs: GitPath[];
  work: Work;
  files: { patch: string; own_patch: string; bundle: string };
  /** Why the bundle has the result alone, without the agent's commits and what is set aside. */
  historyFault?: string;
  /** Committed files that `work` lacks, since the patch would be too large. */
  cut?: Bulk[];
}

/** Returns the hash of what git printed. `file` is replaced only once all of it is there. */
export async function saveOutput(
  git: Git,
  command: string[],
  file: string,
  what: string,
  limit: number,
): Promise<string> {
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

type Commits = Pick<
  Work,
  'base_commit' | 'commit' | 'head' | 'asides' | 'lfs' | 'conflict' | 'before_setup' | 'start' | 'protect' | 'local'
>;
type Patch = Pick<Work, 'patch' | 'own_patch' | 'changes'>;

async function writeBundle(
  vault: Vault,
  { base_commit, commit, head, asides, lfs, before_setup, start, protect, local }: Commits,
  file: string,
): Promise<string | null> {
  const named = [
    ['work', commit],
    ['head', head],
    ...(lfs ? [['lfs', lfs]] : []),
    ...(before_setup ? [['before-setup', before_setup]] : []),
    ...(local ? [['local', local.commit]] : []),
    ...(start ? [['start', start]] : []),
    ...(protect && protect.start !== base_commit ? [['protected', protect.start]] : []),
    ...asides.map((aside) => [aside.ref, aside.commit]),
  ];
  const refs = new Map(named.map(([name, id]) => [BUNDLE_REFS + name, id as string]));
  const range = [...new Set(refs.values()), `^${base_commit}`];
  // A commit that Muster has just put on the head cannot be in the base's history.
  const isNew = commit !== head || (await vault.git.run('rev-list', '--max-count=1', ...range)) !== '';
  if (!isNew) return null;
  await vault.setRefs(refs);
  // By name, since a glob would pass over a ref whose commit is missing.
  const command = ['bundle', 'create', '--quiet', '-', ...refs.keys(), `^${base_commit}`];
  return saveOutput(vault.git, command, file, 'the bundle', LIMITS.checkpointPartBytes);
}

/** Packs one snapshot. */
export class Packer {
  private readonly files: Recording['files'];

  /** `message` is that of the snapshot's commit. */
  constructor(
    private readonly vault: Vault,
    private readonly checkout: Checkout,
    private readonly snapshot: Snapshot,
    private readonly message: string,
  ) {
    this.files = {
      patch: vault.file('changes.patch'),
      own_patch: vault.file('own.patch'),
      bundle: vault.file('work.bundle'),
    };
  }

  /** Throws `TooLarge` if the patch is. With `mustOutliveGit`, the vault gets a copy of all that it has borrowed. */
  async packWhole(mustOutliveGit: boolean): Promise<Recording> {
    const { vault, snapshot, files } = this;
    const { base, local, start, protect, commit, head, asides, conflict, tree } = snapshot;
    const { lfs, filled = tree, missing } = await this.lfsOf(commit, asides);
    const patch = await this.writePatch(filled);
    const whole: Commits = {
      base_commit: base,
      commit,
      head,
      asides,
      lfs,
      conflict,
      before_setup: snapshot.beforeSetup,
      start: start === base ? undefined : start,
      protect,
      local,
    };
    const about = { files, snapshot, lfs, missingLfs: missing };
    try {
      const bundle = await writeBundle(vault, whole, files.bundle);
      if (bundle && mustOutliveGit) await vault.keepOnly(files.bundle);
      return { ...about, work: this.workOf(whole, { ...patch, own_patch: await this.writeOwnPatch() }, bundle) };
    } catch (error) {
      // A file that was committed and removed again may make the history too large, although the result is small.
      return { ...about, work: await this.packAlone(tree), historyFault: messageOf(error) };
    }
  }

  /** For a patch that is too large through what the agent committed. The rest of the work still arrives. */
  async packWithoutLargest(limit: number): Promise<Recording> {
    const { vault, checkout, snapshot, files } = this;
    const { patchBase, commit, asides, tree } = snapshot;
    const differences = await diffEntries(vault.git, patchBase, tree);
    const sized = differences.map(({ path }) => ({ path, bytes: statsOf(onDisk(checkout.folder, path))?.size ?? 0 }));
    const cut = chooseLeftOut(sized, limit, () => true);
    const shed = new Set(cut.flatMap((bulk) => bulk.files.map(({ path }) => path)));
    const edits = differences.flatMap(({ path, was }) => (shed.has(path) ? entryEdit(path, was) : []));
    const work = await this.packAlone(await editTree(vault.git, vault.index('edit'), tree, edits));
    const { lfs, missing } = await this.lfsOf(commit, asides);
    return {
      files,
      snapshot,
      lfs,
      missingLfs: missing,
      work,
      cut,
      historyFault: 'they hold the files that were left out',
    };
  }

  /** One commit on what the patch builds on. */
  private async packAlone(tree: string): Promise<Work> {
    const { vault, checkout, snapshot, message, files } = this;
    const { base, patchBase, local } = snapshot;
    const commit = await vault.git.commit(tree, [patchBase], message, checkout.madeAt);
    const { lfs, filled = tree } = await this.lfsOf(commit, []);
    const alone: Commits = {
      base_commit: base,
      commit,
      head: patchBase,
      asides: [],
      conflict: null,
      lfs,
      local,
      start: local?.commit,
    };
    return this.workOf(alone, await this.writePatch(filled), await writeBundle(vault, alone, files.bundle));
  }

  private workOf(commits: Commits, patch: Patch, bundle: string | null): Work {
    return { ...commits, branch: this.snapshot.branch, ref: this.checkout.ref, ...patch, bundle };
  }

  private async writePatch(tree: string): Promise<Patch> {
    const { vault, snapshot, files } = this;
    const command = patchCommand(snapshot.patchBase, tree);
    const patch = await saveOutput(vault.git, command, files.patch, 'the patch', LIMITS.artifactBytes);
    return { patch, changes: await countChanges(vault.git, snapshot.patchBase, tree) };
  }

  /** It is only for people to read, so the work arrives without one that cannot be written. */
  private async writeOwnPatch(): Promise<string | undefined> {
    const { start, patchBase, agentTree } = this.snapshot;
    if (start === patchBase) return undefined;
    const command = patchCommand(start, agentTree);
    const saving = saveOutput(this.vault.git, command, this.files.own_patch, 'the patch', LIMITS.artifactBytes);
    return saving.catch(() => undefined);
  }

  private async lfsOf(commit: string, asides: Work['asides']): Promise<LfsContent & { lfs: string | null }> {
    const { vault, checkout, snapshot } = this;
    const history = { base: snapshot.base, commit, others: asides.map((aside) => aside.commit) };
    const content = await collectLfs(vault.git, history, await vault.lfsStores(), vault.index('edit'));
    const lfs = content.objects
      ? await vault.git.commit(content.objects, [], 'Git LFS content', checkout.madeAt)
      : null;
    return { ...content, lfs };
  }
}

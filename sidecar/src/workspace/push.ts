import type { AttemptRef } from '../../../shared/src/messages.js';
import type { Masker } from '../output/masker.js';
import type { Checkout } from './checkout-state.js';
import { type Git, shown } from './git.js';
import { pushLfs } from './lfs.js';
import { allowedUploadFlags } from './lfs-servers.js';
import { openOutlet } from './outlet.js';
import type { Recording } from './packing.js';
import { findSecret } from './secret-scan.js';
import type { Snapshot, Surroundings } from './snapshot.js';

const SUBJECT_LENGTH = 72;
const TASK_TRAILER = 'Muster-Task';
const GENERATION_TRAILER = 'Muster-Generation';
/** For a branch that moves between the look at it and the push. */
const PUSH_TRIES = 4;
const SETUP_ADVICE = 'Setup wrote that file. List it in .gitignore, or have setup write it outside the checkout.';

/** By its trailers, an older attempt that is late can tell whose the branch is. `title` is masked. */
export function commitMessage({ task_id, generation }: AttemptRef, title: string): string {
  const subject = title.replaceAll('\0', '').slice(0, SUBJECT_LENGTH).toWellFormed().trim() || task_id;
  return `${subject}\n\n${TASK_TRAILER}: ${task_id}\n${GENERATION_TRAILER}: ${generation}`;
}

/** Where the branch is in the repository now, if it exists. No ref is written. */
async function fetchTip(git: Git, { repo, branch }: Checkout): Promise<string | undefined> {
  const listed = await git.try('ls-remote', '--heads', '--', repo, `refs/heads/${branch}`);
  if (listed.code !== 0) throw git.failure(`Cannot push to ${repo}`, listed);
  const [tip] = listed.stdout.toString().split('\t');
  if (!tip) return undefined;
  await git.try(
    'fetch',
    '--quiet',
    '--no-tags',
    '--no-recurse-submodules',
    '--no-auto-gc',
    '--',
    repo,
    `refs/heads/${branch}`,
  );
  return tip;
}

/** The attempt that pushed `tip`, or the commits that someone has built it on. */
async function generationAt(git: Git, { task_id }: AttemptRef, tip: string, base: string): Promise<number> {
  const search = ['--max-count=1', '--fixed-strings', `--grep=${TASK_TRAILER}: ${task_id}`];
  const message = await git.run('rev-list', ...search, '--format=%B', tip, `^${base}`, '--');
  const trailers = [...message.matchAll(new RegExp(`\n${GENERATION_TRAILER}: (\\d+)$`, 'gm'))];
  return Number(trailers.at(-1)?.[1] ?? 1);
}

/** A merge, a squash or a fast-forward to another branch may be the work, although it leaves no patch. */
export async function hasWorkToPush(
  { vault: { git }, mirror, checkout }: Surroundings,
  { commit, base, local, tree }: Snapshot,
): Promise<boolean> {
  if (local) return tree !== (await git.treeOf(local.commit));
  if (tree !== (await git.treeOf(base)) || !(await git.isAncestor(base, commit))) return true;
  if ((await git.run('rev-list', '--merges', '--max-count=1', commit, `^${base}`)) !== '') return true;
  if (base === checkout.startBase || !(await git.isAncestor(checkout.startBase, base))) return false;
  const ref = checkout.ref ?? 'HEAD';
  const tip = await mirror.use(ref, () => mirror.find(ref));
  return tip === undefined || !(await git.isAncestor(base, tip));
}

/** Pushes to the task's branch. It replaces what an earlier attempt pushed there, and never what a later one did. */
export async function pushBranch(
  around: Surroundings,
  attempt: AttemptRef,
  { snapshot: { commit, base }, lfs }: Recording,
  masker: Masker,
): Promise<void> {
  const { access, vault, checkout } = around;
  const { repo, branch } = checkout;
  const history = access.sandbox?.().part('objects');
  const outlet = history
    ? await openOutlet(around, { tips: lfs ? [commit, lfs] : [commit], base, history })
    : undefined;
  const searched = outlet ?? vault.git;
  const inCommits = await findSecret(searched, masker, [commit, `^${base}`]);
  const secret = inCommits ?? (lfs && (await findSecret(searched, masker, [lfs])) ? 'a Git LFS file' : undefined);
  if (secret !== undefined) {
    const advice = checkout.tools.written.some(([path]) => shown(path) === secret) && ` ${SETUP_ADVICE}`;
    throw new Error(`Nothing was pushed, because the value of a secret variable is in ${secret}.${advice || ''}`);
  }
  // With no sandbox, the checkout's own settings may hold the credentials.
  const git = outlet ?? ((await vault.agent.commitOf(commit)) ? vault.agent : vault.over(checkout.folder));
  if (lfs) {
    const upload = { commit, trusted: outlet ? checkout.startBase : commit, scratch: vault.file('upload') };
    const flags = access.gate ? await allowedUploadFlags(git, access.gate, upload) : [];
    await pushLfs(git, repo, lfs, vault.file('push.index'), flags);
  }
  const ref = `refs/heads/${branch}`;
  let tip: string | undefined;
  for (let tries = 1; ; tries++) {
    const flags = [
      '--quiet',
      '--no-follow-tags',
      '--no-signed',
      '--recurse-submodules=no',
      `--force-with-lease=${ref}:${tip ?? ''}`,
    ];
    const pushed = await git.try('push', ...flags, '--', repo, `${commit}:${ref}`);
    if (pushed.code === 0) return;
    const seen = tip;
    if (tries < PUSH_TRIES) tip = await fetchTip(git, checkout);
    if (tip === seen) throw git.failure(`Cannot push to ${repo}`, pushed);
    const owner = tip ? await generationAt(git, attempt, tip, base) : 0;
    if (owner > attempt.generation) throw new Error(`${branch} has the work of attempt ${owner}, which is newer.`);
  }
}

import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Masker } from '../output/masker.js';
import { type Exit, type Git, shown } from './git.js';
import { commitsMadeIn } from './history.js';
import { pushLfs } from './lfs.js';
import { allowedUploadFlags } from './lfs-servers.js';
import { openOutlet } from './outlet.js';
import type { Recording } from './packing.js';
import type { RepositoryGate } from './repository-gate.js';
import { findSecretInPush } from './secret-scan.js';
import type { Snapshot, Surroundings } from './snapshot.js';

/** For a branch that moves between the look at it and the push. */
const PUSH_TRIES = 10;
const SETUP_ADVICE = 'Setup wrote that file. List it in .gitignore, or have setup write it outside the checkout.';
const FETCH = ['fetch', '--quiet', '--no-tags', '--no-recurse-submodules', '--no-auto-gc'];
export const PUSH = ['push', '--quiet', '--no-follow-tags', '--no-signed', '--recurse-submodules=no'];
/** Another push held the branch at that moment. */
const RACED = /stale info|cannot lock ref|failed to (?:update|lock)|incorrect old value|reference already exists/;
const REFUSED =
  /\[remote rejected\]|returned error: 40[13]|Authentication failed|could not read (?:Username|Password)|[Pp]ermission.* denied|access denied|read.only/;
const PROTECTED = /protected branch|rule violations/i;

/** Work that is ready to be pushed, in a repository that no sandboxed task could write. */
export interface Outgoing {
  git: Git;
  /** On the same objects, with the credentials for `repo`. */
  online: Git;
  repo: string;
  /** The commit of the repository that the work builds on. */
  base: string;
  /** `base`, with any local changes of the user's. */
  from: string;
  /** `local_changes.commit`, as it was sent. */
  local?: string;
  commit: string;
  lfs: string | null;
  masker: Masker;
  gate?: RepositoryGate;
  /** The commit whose `.lfsconfig` may choose a server. */
  trusted: string;
  scratch(name: string): string;
  setupFiles?: readonly string[];
}

/** The commit that a branch should have, given the one that it has. Nothing if there is nothing to push. */
export type PushPlan = (tip: string | undefined) => Promise<string | undefined>;

/** The server has said no. After any other failure, such as a broken link, it may still be at work on the push. */
export const isRefusedPush = ({ stderr }: Exit): boolean => REFUSED.test(stderr) && !RACED.test(stderr);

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

export async function outgoingOf(around: Surroundings, { snapshot, lfs }: Recording): Promise<Outgoing> {
  const { access, vault, checkout } = around;
  const { commit, base, patchBase: from } = snapshot;
  const history = access.sandbox?.().part('objects');
  const tips = [commit, from, ...(lfs ? [lfs] : [])];
  const outlet = history ? await openOutlet(around, { tips, base, history }) : undefined;
  return {
    ...{ base, from, commit, lfs, repo: checkout.repo, masker: access.masker, gate: access.gate },
    local: snapshot.local?.sent,
    git: outlet ?? vault.git,
    // With no sandbox, the checkout's own settings may hold the credentials.
    online: outlet ?? ((await vault.agent.commitOf(commit)) ? vault.agent : vault.over(checkout.folder)),
    trusted: outlet ? checkout.startBase : commit,
    scratch: (name) => vault.file(name),
    setupFiles: checkout.tools.written.map(([path]) => shown(path)),
  };
}

/** The commits that the attempt began with or made. Its agent may have pushed some, and rewritten them since. */
export async function attemptCommits({ vault, checkout }: Surroundings): Promise<string[]> {
  return [checkout.startHead, ...(await commitsMadeIn(vault.agent))];
}

function pushFailure({ online, repo }: Outgoing, branch: string, ran: Exit): AttemptFailure {
  const failure = online.failure(`Cannot push to ${repo}`, ran);
  if (!isRefusedPush(ran)) return failure;
  const advice = `\n${branch} is protected. Let the sidecar's git user push to it, or name another branch.`;
  return new AttemptFailure('push_refused', failure.message + (PROTECTED.test(ran.stderr) ? advice : ''));
}

/** Where the branch is in the repository now, if it exists. No ref is written. */
export function fetchTip(outgoing: Outgoing, branch: string): Promise<string | undefined> {
  return fetchRef(outgoing, `refs/heads/${branch}`);
}

/** As `fetchTip`, for a branch's full name or `HEAD`. */
export async function fetchRef(outgoing: Outgoing, ref: string): Promise<string | undefined> {
  const { online, repo } = outgoing;
  const branch = ref.replace(/^refs\/heads\//, '');
  const listed = await online.try('ls-remote', ...(ref === 'HEAD' ? [] : ['--heads']), '--', repo, ref);
  if (listed.code !== 0) throw pushFailure(outgoing, branch, listed);
  // A pattern also matches the end of a longer name.
  const lines = listed.stdout.toString().split('\n');
  const tip = lines.find((line) => line.endsWith(`\t${ref}`))?.split('\t')[0];
  if (!tip) return undefined;
  const fetched = await online.try(...FETCH, '--', repo, ref);
  if (await online.commitOf(tip)) return tip;
  throw online.failure(`Cannot fetch ${branch} from ${repo}`, fetched);
}

async function refuseSecrets({ git, masker, lfs, setupFiles }: Outgoing, range: readonly string[]): Promise<void> {
  const secret = await findSecretInPush(git, masker, range, lfs);
  if (secret === undefined) return;
  const advice = setupFiles?.includes(secret) ? ` ${SETUP_ADVICE}` : '';
  const message = `Nothing was pushed, because the value of a secret variable is in ${secret}.${advice}`;
  throw new AttemptFailure('push_refused', message);
}

type Upload = Pick<Outgoing, 'online' | 'repo' | 'commit' | 'lfs' | 'gate' | 'trusted' | 'scratch'>;

export async function uploadLfs({ online, repo, commit, lfs, gate, trusted, scratch }: Upload): Promise<void> {
  if (!lfs) return;
  const flags = gate ? await allowedUploadFlags(online, gate, { commit, trusted, scratch: scratch('upload') }) : [];
  await pushLfs(online, repo, lfs, scratch('push.index'), flags);
}

/**
 * Moves `branch` as `plan` says, and plans again if it was not at `expected`. Resolves to the commit that it has then.
 * The lease only makes sure of what the plan saw: whether any commit is dropped is up to the plan.
 */
export async function pushBranch(
  outgoing: Outgoing,
  branch: string,
  expected: string | undefined,
  plan: PushPlan,
): Promise<string | undefined> {
  const { online, repo, base } = outgoing;
  const ref = `refs/heads/${branch}`;
  for (let tip = expected, tries = 1; ; tries++) {
    const commit = await plan(tip);
    if (commit === undefined || commit === tip) return commit;
    await refuseSecrets(outgoing, [commit, `^${base}`, ...(tip ? [`^${tip}`] : [])]);
    if (tries === 1) await uploadLfs(outgoing);
    const pushed = await online.try(...PUSH, `--force-with-lease=${ref}:${tip ?? ''}`, '--', repo, `${commit}:${ref}`);
    if (pushed.code === 0) return commit;
    if (tries === PUSH_TRIES) throw pushFailure(outgoing, branch, pushed);
    const seen = tip;
    tip = await fetchTip(outgoing, branch);
    if (tip === seen && !RACED.test(pushed.stderr)) throw pushFailure(outgoing, branch, pushed);
  }
}

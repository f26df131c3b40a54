import type { AttemptRef } from '../../../shared/src/messages.js';
import type { Checkout } from './checkout.js';
import { type Git, NO_SUCH_REF } from './git.js';
import type { Snapshot } from './snapshot.js';

const SUBJECT_LENGTH = 72;
const TASK_TRAILER = 'Muster-Task';
const GENERATION_TRAILER = 'Muster-Generation';
const FETCHED = 'refs/muster/pushed';
/** For a branch that moves between the look at it and the push. */
const PUSH_TRIES = 3;

/** The attempt that pushes, and the masked title of its task. */
interface Author extends AttemptRef {
  title: string;
}

/** The task's own commits, and one more for what it left uncommitted. */
async function finalCommit(author: Author, { git, tree, checkout: { baseCommit } }: Snapshot): Promise<string> {
  const onBase = (await git.try('merge-base', '--is-ancestor', baseCommit, 'HEAD')).code === 0;
  const own = (onBase && (await git.commitOf('HEAD'))) || baseCommit;
  // A later attempt always signs its work, so that an older one that is late can tell whose the branch is.
  if (author.generation === 1 && (await git.run('rev-parse', `${own}^{tree}`)) === tree) return own;
  const subject = author.title.replaceAll('\0', '').slice(0, SUBJECT_LENGTH).toWellFormed();
  const trailers = `${TASK_TRAILER}: ${author.task_id}\n${GENERATION_TRAILER}: ${author.generation}`;
  return git.run(
    'commit-tree',
    '--no-gpg-sign',
    '-p',
    own,
    '-m',
    `${subject.trim() || author.task_id}\n\n${trailers}`,
    tree,
  );
}

/** Where the branch is in the repository now, if it exists. */
async function fetchTip(git: Git, { repo, branch }: Checkout): Promise<string | undefined> {
  const flags = ['--quiet', '--no-tags', '--no-recurse-submodules', '--no-auto-gc', '--update-shallow'];
  const fetched = await git.try('fetch', ...flags, '--', repo, `+refs/heads/${branch}:${FETCHED}`);
  if (fetched.code === 0) return git.commitOf(FETCHED);
  if (NO_SUCH_REF.test(fetched.stderr)) return undefined;
  throw git.failure(`Cannot push to ${repo}`, fetched);
}

/** The attempt that pushed `tip`, or the commits that someone has built it on. */
async function generationAt(author: Author, { git, checkout }: Snapshot, tip: string): Promise<number> {
  const search = ['--max-count=1', '--fixed-strings', `--grep=${TASK_TRAILER}: ${author.task_id}`];
  const message = await git.run('rev-list', ...search, '--format=%B', tip, `^${checkout.baseCommit}`, '--');
  const trailers = [...message.matchAll(new RegExp(`\n${GENERATION_TRAILER}: (\\d+)$`, 'gm'))];
  return Number(trailers.at(-1)?.[1] ?? 1);
}

/** Pushes to the task's branch. It replaces what an earlier attempt pushed there, and never what a later one did. */
export async function pushBranch(author: Author, snapshot: Snapshot): Promise<void> {
  const { git, checkout } = snapshot;
  const ref = `refs/heads/${checkout.branch}`;
  const commit = await finalCommit(author, snapshot);
  const mayReplace = author.generation > 1;
  let tip = mayReplace ? await fetchTip(git, checkout) : undefined;
  for (let tries = 1; ; tries++) {
    const owner = tip ? await generationAt(author, snapshot, tip) : 0;
    if (owner > author.generation)
      throw new Error(`${checkout.branch} has the work of attempt ${owner}, which is newer.`);
    const lease = mayReplace ? [`--force-with-lease=${ref}:${tip ?? ''}`] : [];
    const pushed = await git.try(
      'push',
      '--quiet',
      '--no-follow-tags',
      ...lease,
      '--',
      checkout.repo,
      `${commit}:${ref}`,
    );
    if (pushed.code === 0) return;
    const seen = tip;
    if (mayReplace && tries < PUSH_TRIES) tip = await fetchTip(git, checkout);
    if (tip === seen) throw git.failure(`Cannot push to ${checkout.repo}`, pushed);
  }
}

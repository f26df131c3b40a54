// Puts a checkpoint's commits into the user's clone. It writes objects, and refs under `refs/muster/`, and nothing else.
import type { Work } from '../../../shared/client/index.js';
import { asideTitle } from '../../../shared/client/saved-work.js';
import { fetchedRef, workSchema } from '../../../shared/src/checkpoint.js';
import { UserError } from '../../../shared/src/problem.js';
import { note } from '../output/terminal.js';
import { counted } from '../output/text.js';
import { GitRefusal, git, gitIfAny } from './git.js';
import { storeLfsObjects } from './lfs-store.js';

const REMOTES_ASKED = 5;

export interface FetchedRef {
  /** Under `refs/`. */
  ref: string;
  commit: string;
  holds: string;
}

export async function requireClone(): Promise<void> {
  await git(['rev-parse', '--git-dir']).catch((error: unknown) => {
    if (!(error instanceof GitRefusal)) throw error;
    throw new UserError(`run this inside a clone of the task's repository (${error.message})`);
  });
}

async function missingCommits(commits: readonly string[]): Promise<string[]> {
  const types = (await git(['cat-file', '--batch-check=%(objecttype)'], { input: `${commits.join('\n')}\n` })).split(
    '\n',
  );
  return commits.filter((_, index) => types[index]?.endsWith(' missing') !== false);
}

async function howToGetHistory(): Promise<string> {
  const isShallow = (await git(['rev-parse', '--is-shallow-repository'])) === 'true';
  return `run git fetch${isShallow ? ' --unshallow' : ''} first`;
}

/** Asks the clone's remotes for `commit`, and moves no ref. A server that gives out no commit by its id has `ref`. */
async function fetchCommit(commit: string, ref: string | null): Promise<boolean> {
  const remotes = (await git(['remote'])).split('\n').filter(Boolean);
  const inOrder = remotes.toSorted((first, second) => Number(second === 'origin') - Number(first === 'origin'));
  const objectsOnly = ['--refmap=', '--no-tags', '--no-prune', '--no-write-fetch-head', '--no-recurse-submodules'];
  // With a colon, it would name a ref of the user's to write.
  const name = ref !== null && /^\w[\w./-]*$/.test(ref) ? ref.replace(/^origin\//, '') : 'HEAD';
  for (const remote of inOrder.slice(0, REMOTES_ASKED)) {
    note(`asking ${remote} for the commit ${commit.slice(0, 12)}, which the work builds on`);
    for (const wanted of [commit, name]) {
      await gitIfAny(['fetch', '--quiet', '--no-auto-gc', ...objectsOnly, '--', remote, wanted]);
      if ((await missingCommits([commit])).length === 0) return true;
    }
  }
  return false;
}

/** They become git's arguments. */
function requireIds(ids: readonly (string | null | undefined)[]): void {
  if (!ids.every((id) => workSchema.shape.commit.nullish().safeParse(id).success)) {
    throw new UserError('the hub names a commit by what is no commit id');
  }
}

/** Sees that the clone has the commit that some work builds on. `ref` is where the task found it. */
export async function requireCommit(base: string, ref: string | null): Promise<void> {
  requireIds([base]);
  const [own, wanted] = [await git(['rev-parse', '--show-object-format']), base.length === 64 ? 'sha256' : 'sha1'];
  if (own !== wanted) {
    throw new UserError(`this is not a clone of the task's repository: its object format is ${own}, not ${wanted}`);
  }
  if ((await missingCommits([base])).length === 0 || (await fetchCommit(base, ref))) return;
  const lack = `this clone lacks the commit ${base}, which the work builds on, and no remote gave it`;
  throw new UserError(`${lack}; ${await howToGetHistory()}, in a clone of the task's repository`);
}

/** Refuses work that this clone cannot take, before it is downloaded. */
export async function requireBase(work: Work): Promise<void> {
  const { base_commit, commit, head, start, local, lfs, asides, ref } = work;
  requireIds([commit, head, start, local?.commit, lfs, ...asides.map((aside) => aside.commit)]);
  await requireCommit(base_commit, ref);
}

async function unpack(bundlePath: string): Promise<void> {
  // Unlike a fetch, this leaves FETCH_HEAD alone, follows no tag and starts no maintenance.
  await git(['bundle', 'unbundle', bundlePath]).catch(async (error: unknown) => {
    if (!(error instanceof GitRefusal) || !/\b[0-9a-f]{40}/.test(error.message)) throw error;
    throw new UserError(`${error.message}; ${await howToGetHistory()}`);
  });
}

/** Makes `refs` the only ones under `prefix`, since an earlier fetch may have left those of an older checkpoint. */
async function setRefs(prefix: string, refs: readonly FetchedRef[]): Promise<void> {
  // Git checks the rest of a name, but a line end or a space would begin another instruction or argument.
  const bad = refs.find(({ ref }) => /[\0- ]/.test(ref));
  if (bad) throw new UserError(`the checkpoint has a ref with a name that git does not allow: ${bad.ref}`);
  const wanted = new Set(refs.map(({ ref }) => `refs/${ref}`));
  const present = (await git(['for-each-ref', '--format=%(refname)', `refs/${prefix}`])).split('\n').filter(Boolean);
  const update = (lines: string[]): Promise<string> =>
    git(['update-ref', '--no-deref', '--create-reflog', '-m', 'muster fetch', '--stdin'], { input: lines.join('') });
  // In one transaction, git would not let `branch/a` give way to `branch/a/b`.
  await update(present.filter((ref) => !wanted.has(ref)).map((ref) => `delete ${ref}\n`));
  await update(refs.map(({ ref, commit }) => `update refs/${ref} ${commit}\n`));
}

/** The refs come from the checkpoint, since git leaves out of a bundle each one that its base already holds. */
export async function importWork(
  taskId: string,
  generation: number,
  work: Work,
  bundlePath: string | undefined,
): Promise<FetchedRef[]> {
  if (bundlePath !== undefined) await unpack(bundlePath);
  const entry = (name: string, commit: string, holds: string): FetchedRef => ({
    ref: fetchedRef(taskId, generation, name),
    commit,
    holds,
  });
  const refs = [
    entry('work', work.commit, 'all of the work, committed or not'),
    entry(
      'head',
      work.head,
      work.head === work.base_commit ? 'the base; the agent made no commit' : "the agent's last commit",
    ),
    ...(work.local ? [entry('local', work.local.commit, 'the local changes that the work builds on')] : []),
    ...work.asides.map((aside) => entry(aside.ref, aside.commit, asideTitle(aside))),
  ];
  const [missing] = await missingCommits(refs.map(({ commit }) => commit));
  if (missing) throw new UserError(`neither the bundle nor this clone has ${missing}; ${await howToGetHistory()}`);
  if (work.lfs) {
    const objects = counted(await storeLfsObjects(work.lfs), 'Git LFS object');
    refs.push(entry('lfs', work.lfs, `${objects}, now in this clone's store`));
  }
  await setRefs(fetchedRef(taskId, generation, ''), refs);
  return refs;
}

// Git LFS keeps a file's content beside the repository, and commits only a pointer. New content travels in the bundle.

import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { type Git, type GitPath, lineEnded } from './git.js';
import { diffEntries, type Entry, editTree, entriesAt, entryEdit, PLAIN_FILE, parseRawDiff } from './trees.js';

const POINTER_LINE = '^oid sha256:[0-9a-f]{64}$';
const POINTER = /^version https:\/\/\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\n/;
const STORED_FILE = /^100644 blob \w+\t[0-9a-f]{2}\/[0-9a-f]{2}\/[0-9a-f]{64}$/;
const LONGEST_POINTER = 1_024;
/** The exit code of `git config` for a key that has no value. */
const NOT_SET = 1;

const placeOf = (oid: string): string => `${oid.slice(0, 2)}/${oid.slice(2, 4)}/${oid}`;

export function tracksLfs(git: Git, commit: string): Promise<boolean> {
  return git.succeeds('grep', '--quiet', '--fixed-strings', 'filter=lfs', commit, '--', ':(glob)**/.gitattributes');
}

/** Returns false if the machine lacks Git LFS. */
export function enableLfs(git: Git): Promise<boolean> {
  return git.succeeds('lfs', 'install', '--local', '--skip-repo', '--force');
}

/** Puts content in place of the pointers of HEAD. The checkout's own address of `repo` lacks any password. */
export async function pullLfs(git: Git, repo: string, flags: readonly string[] = []): Promise<void> {
  const pulled = await git.try(...flags, '-c', `remote.origin.url=${lfsAddress(repo)}`, 'lfs', 'pull', 'origin');
  if (pulled.code === 0) return;
  const advice = `Cannot fetch the Git LFS files. To work without them, set GIT_LFS_SKIP_SMUDGE to 1 in the runner's "env"`;
  throw git.failure(advice, pulled);
}

/** Git LFS takes a folder only as a URL. */
function lfsAddress(repo: string): string {
  return repo.startsWith('/') ? `file://${repo}` : repo;
}

/** The folder in which Git LFS keeps the content of a repository's files. */
export async function lfsStoreOf(git: Git): Promise<string> {
  const gitDir = await git.run('rev-parse', '--absolute-git-dir');
  const common = resolve(gitDir, await git.run('-C', gitDir, 'rev-parse', '--git-common-dir'));
  const setting = (await git.try('config', 'lfs.storage')).stdout.toString().trim();
  return resolve(common, setting || 'lfs', 'objects');
}

/** A cheap look, which is false in doubt. `git` has the settings of each of `gitDirs`. */
export async function hasNoLfsStore(git: Git, gitDirs: readonly string[]): Promise<boolean> {
  if (gitDirs.some((gitDir) => ['lfs/objects', 'commondir'].some((name) => existsSync(join(gitDir, name)))))
    return false;
  return (await git.try('config', 'lfs.storage')).code === NOT_SET;
}

/** Writes the files of a checkpoint's `lfs` commit into the repository's LFS store. */
export async function unpackLfs(git: Git, commit: string, index: string): Promise<void> {
  // A link among them would have Git LFS read or write any of the machine's files.
  if (!(await git.records('ls-tree', '-r', '-z', commit)).every((entry) => STORED_FILE.test(entry))) {
    throw new Error('the saved Git LFS content is not laid out as a store');
  }
  const objects = await lfsStoreOf(git);
  await mkdir(objects, { recursive: true });
  const verbatim = ['-c', 'core.autocrlf=false', '-c', 'core.attributesFile=/dev/null'];
  const there = git.with({ GIT_INDEX_FILE: index, GIT_WORK_TREE: objects });
  await there.run('read-tree', commit);
  await there.run(...verbatim, '-C', objects, 'checkout-index', '--all', '--force');
}

export async function pushLfs(
  git: Git,
  repo: string,
  commit: string,
  index: string,
  flags: readonly string[],
): Promise<void> {
  await unpackLfs(git, commit, index);
  const oids = (await git.lines('ls-tree', '-r', '--name-only', commit)).map((path) =>
    path.slice(path.lastIndexOf('/') + 1),
  );
  // The remote has the name under which it was pulled, since `.lfsconfig` may give that one a server.
  const settings = [
    ...flags,
    ...['url', 'pushurl'].flatMap((key) => ['-c', `remote.origin.${key}=${lfsAddress(repo)}`]),
  ];
  for (let from = 0; from < oids.length; from += 1_000) {
    const pushed = await git.try(
      ...settings,
      'lfs',
      'push',
      '--object-id',
      'origin',
      ...oids.slice(from, from + 1_000),
    );
    if (pushed.code !== 0) throw git.failure(`Cannot push the Git LFS files to ${repo}`, pushed);
  }
}

/** The LFS object that each of `blobs` points to, if it is a pointer. */
async function readPointers(git: Git, blobs: readonly string[]): Promise<Map<string, string>> {
  const sizes = await git.fed(lineEnded(blobs)).lines('cat-file', '--batch-check=%(objectname) %(objectsize)');
  const small = sizes.map((line) => line.split(' ')).filter(([, size]) => Number(size) <= LONGEST_POINTER);
  const contents = await git
    .fed(lineEnded(small.map(([blob = '']) => blob)))
    .bytes('cat-file', '--batch=%(objectname)');
  const pointers = new Map<string, string>();
  let at = 0;
  for (const [blob = '', size] of small) {
    at += blob.length + 1;
    const oid = POINTER.exec(contents.toString('latin1', at, at + Number(size)))?.[1];
    if (oid) pointers.set(blob, oid);
    at += Number(size) + 1;
  }
  return pointers;
}

/** For each of `blobs` that is a pointer, the blob of its content in a checkpoint's `lfs` commit, if that has it. */
export async function lfsContentIn(
  git: Git,
  lfs: string | null,
  blobs: readonly string[],
): Promise<Map<string, string>> {
  if (!lfs || blobs.length === 0) return new Map();
  const pointers = [...(await readPointers(git, blobs))];
  const stored = await entriesAt(
    git,
    lfs,
    pointers.map(([, oid]) => placeOf(oid)),
  );
  return new Map(pointers.map(([blob, oid]) => [blob, stored.get(placeOf(oid))?.id ?? '']));
}

export interface LfsContent {
  /** Laid out as an LFS store. */
  objects?: string;
  /** The work's tree with content in place of the new pointers, so that a patch of it needs no server. */
  filled?: string;
  /** The work's new pointers whose content is in no store. */
  missing: GitPath[];
}

/** Stores the content of the pointers that `commit` and `others` have gained since `base`, as far as `stores` have it. */
export async function collectLfs(
  git: Git,
  { base, commit, others }: { base: string; commit: string; others: readonly string[] },
  stores: readonly string[],
  index: string,
): Promise<LfsContent> {
  if (!stores.some((store) => existsSync(store))) return { missing: [] };
  const search = ['--text', `-G${POINTER_LINE}`, '--diff-filter=d'];
  const inResult = await diffEntries(git, base, commit, ...search);
  const commits = await git.bytes('rev-list', commit, ...others, `^${base}`);
  const raw = await git
    .fed(commits)
    .records('diff-tree', '--stdin', '--no-commit-id', '--root', '-m', '-r', '-z', ...search);
  const pointers = await readPointers(git, [...new Set([...inResult, ...parseRawDiff(raw)].map(({ now }) => now.id))]);
  const files = [...new Set(pointers.values())].flatMap((oid) => {
    const file = stores.map((store) => join(store, placeOf(oid))).find(existsSync);
    return file ? [{ oid, file }] : [];
  });
  const found = new Set(files.map(({ oid }) => oid));
  const missing = inResult.flatMap(({ path, now }) =>
    pointers.has(now.id) && !found.has(pointers.get(now.id) as string) ? path : [],
  );
  if (files.length === 0) return { missing };
  const blobs = await git
    .fed(lineEnded(files.map(({ file }) => file)))
    .lines('hash-object', '-w', '--no-filters', '--stdin-paths');
  const blobOf = new Map(files.map(({ oid }, position) => [oid, blobs[position] as string]));
  const stored = [...blobOf].map(([oid, id]) => entryEdit(placeOf(oid), { mode: PLAIN_FILE, id }));
  const contentOf = ({ mode, id }: Entry): Entry => ({ mode, id: blobOf.get(pointers.get(id) ?? '') ?? id });
  return {
    missing,
    objects: await editTree(git, index, undefined, stored),
    filled: await editTree(
      git,
      index,
      commit,
      inResult.map(({ path, now }) => entryEdit(path, contentOf(now))),
    ),
  };
}

// Makes one git bundle of unpushed commits and uncommitted edits. It adds objects to the clone, and changes nothing else.

import { createHash } from 'node:crypto';
import { lstatSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import { UserError } from '../../../shared/src/problem.js';
import { AS_MUSTER } from '../../../shared/src/repository.js';
import type { LocalChanges } from '../../../shared/src/task-spec.js';
import { someOf } from '../output/text.js';
import { git, gitBytes } from './git.js';
import { copyIndex, withScratch } from './scratch.js';
import type { Edit, Unpushed } from './unpushed.js';

export interface PackedChanges {
  field: LocalChanges;
  bundle: Uint8Array<ArrayBuffer>;
}

const TOO_LARGE = `the local changes are past the limit of ${formatBytes(LIMITS.localChangesBytes)}`;
const pathsOf = (edits: readonly Edit[], wanted: Edit['kind']): string[] =>
  edits.filter(({ kind }) => kind === wanted).map(({ path }) => path);

/** Before git reads them, which would copy them into the clone. */
function refuseLargeFiles(root: string, paths: readonly string[]): void {
  const sized = paths.map((path) => ({
    path,
    bytes: lstatSync(join(root, path), { throwIfNoEntry: false })?.size ?? 0,
  }));
  if (sized.reduce((sum, { bytes }) => sum + bytes, 0) <= LIMITS.localChangesBytes) return;
  const largest = sized.sort((first, second) => second.bytes - first.bytes).map(({ path }) => path);
  throw new UserError(`${TOO_LARGE}; have git ignore the largest new files: ${someOf(largest)}`);
}

function treeOfFiles(cwd: string, inner: readonly string[], head: string): Promise<string> {
  return withScratch(async (folder) => {
    const index = resolve(cwd, await git(['rev-parse', '--git-path', 'index'], { cwd }));
    const env = { GIT_INDEX_FILE: copyIndex(index, join(folder, 'index')) };
    const paths = ['--pathspec-from-file=-', '--pathspec-file-nul'];
    const outside = ['.', ...inner.map((path) => `:(exclude,literal)${path}`)].join('\0');
    await git(['add', '--all', ...paths], { cwd, env, input: outside, settings: ['core.safecrlf=false'] });
    // A submodule's new commit may be staged, and no sidecar could fetch it.
    const input = inner.map((path) => `:(literal)${path}`).join('\0');
    if (input) await git(['reset', '--quiet', ...paths, head], { cwd, env, input });
    return git(['write-tree'], { cwd, env });
  });
}

/** The same edits give the same commit, so that a repeated submission is the same request. */
async function commitEdits(cwd: string, { head, edits }: Unpushed): Promise<string> {
  const tree = await treeOfFiles(cwd, pathsOf(edits, 'inner'), head);
  if (tree === (await git(['rev-parse', `${head}^{tree}`], { cwd }))) return head;
  const [time] = (await git(['rev-list', '--max-count=1', '--timestamp', head, '--'], { cwd })).split(' ');
  const date = `@${time} +0000`;
  const env = { ...AS_MUSTER, GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date };
  return git(['commit-tree', '--no-gpg-sign', '-p', head, '-m', 'Local changes that were not committed', tree], {
    cwd,
    env,
  });
}

/** Their content is in this clone's LFS store alone, and a bundle would hold only pointers to it. */
async function refuseLfsFiles(cwd: string, base: string, commit: string): Promise<void> {
  const input = await git(['diff-tree', '-r', '-z', '--name-only', '--diff-filter=d', base, commit], { cwd });
  const fields = (await git(['check-attr', '-z', '--stdin', 'filter'], { cwd, input })).split('\0');
  const paths = fields.filter((_, index) => index % 3 === 0 && fields[index + 2] === 'lfs');
  if (paths.length > 0)
    throw new UserError(`--local-changes cannot send files of Git LFS; push these first: ${someOf(paths)}`);
}

/** `git bundle create` would need a ref in the user's clone. */
async function bundleOf(cwd: string, base: string, commit: string): Promise<Uint8Array<ArrayBuffer>> {
  const version = base.length === 40 ? '# v2 git bundle' : '# v3 git bundle\n@object-format=sha256';
  const header = Buffer.from(`${version}\n-${base} \n${commit} HEAD\n\n`);
  const command = ['pack-objects', '--quiet', '--revs', '--thin', '--threads=1', '--stdout'];
  const pack = await gitBytes(
    command,
    { cwd, input: `${commit}\n^${base}\n` },
    LIMITS.localChangesBytes - header.length,
  );
  if (!pack) throw new UserError(`${TOO_LARGE}; push some of them first`);
  return Buffer.concat([header, pack]);
}

/** Even with no change: the task then starts on the user's very commit, and without any that were sent earlier. */
export async function packLocalChanges(root: string, unpushed: Unpushed): Promise<PackedChanges> {
  const { base, edits } = unpushed;
  if (base === undefined) {
    throw new UserError(
      "none of this branch's history is known to be in the repository; run git fetch, or push it first",
    );
  }
  const conflicts = pathsOf(edits, 'conflict');
  if (conflicts.length > 0) throw new UserError(`resolve the conflicts in ${someOf(conflicts)} first`);
  refuseLargeFiles(root, pathsOf(edits, 'new'));
  const commit = await commitEdits(root, unpushed);
  await refuseLfsFiles(root, base, commit);
  const bundle = await bundleOf(root, base, commit);
  return { bundle, field: { bundle: createHash('sha256').update(bundle).digest('hex'), base_commit: base, commit } };
}

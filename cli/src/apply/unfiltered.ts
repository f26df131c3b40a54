// A clean filter may keep part of a file from git, as nbstripout does a notebook's output. No merge and no ref has that.
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { note } from '../output/terminal.js';
import type { Checkout } from './checkout.js';
import { foldersOf, statOf } from './disk.js';
import { type GitPath, named, type Repository } from './repository.js';

const NOTHING_DROPPED = ['unspecified', 'unset', 'lfs'];

const under = (folder: string, path: GitPath): Buffer =>
  Buffer.concat([Buffer.from(`${folder}/`), Buffer.from(path, 'latin1')]);

async function filtered(repository: Repository, paths: readonly GitPath[]): Promise<GitPath[]> {
  const files = paths.filter((path) => statOf(repository, path)?.isFile());
  const answers = await repository.records(['check-attr', '-z', '--stdin', 'filter'], files);
  // Each answer is a path, an attribute and its value.
  return files.filter((_, index) => !NOTHING_DROPPED.includes(answers[index * 3 + 2] ?? 'unset'));
}

/** Copies each file at `paths` that git could not write again as it is. Not to a ref, since a filter may hide secrets. */
export async function saveUnfiltered({ repository, filesIndex }: Checkout, paths: readonly GitPath[]): Promise<void> {
  const candidates = await filtered(repository, paths);
  if (candidates.length === 0) return;
  const rewritten = repository.scratchPath();
  await repository.aside(filesIndex).records(['checkout-index', `--prefix=${rewritten}/`, '-z', '--stdin'], candidates);
  const lossy = candidates.filter(
    (path) => !readFileSync(repository.onDisk(path)).equals(readFileSync(under(rewritten, path))),
  );
  if (lossy.length === 0) return;
  const folder = mkdtempSync(join(repository.gitFolder, 'muster-unfiltered-'));
  for (const path of lossy) {
    mkdirSync(under(folder, foldersOf(path).at(-1) ?? ''), { recursive: true });
    copyFileSync(repository.onDisk(path), under(folder, path));
  }
  note(`git's filter drops part of ${named(lossy)}, so the merge does too; a whole copy is in ${folder}`);
}

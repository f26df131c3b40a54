import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { UserError } from '../../../shared/src/problem.js';
import { saveArtifact } from '../artifact-folder.js';
import { blobBytes, git } from './git.js';

const ENTRY = /^\d+ blob (?<blob>\w+) +(?<size>\d+)\t(?<name>(\w\w)\/(\w\w)\/(?<oid>\4\5[0-9a-f]{60}))$/;

/** Found as Git LFS finds it, so that this works before that is installed. */
async function objectFolder(): Promise<string> {
  const gitFolder = await git(['rev-parse', '--git-common-dir']);
  const storage = await git(['config', '--default', 'lfs', '--get', 'lfs.storage']);
  return resolve(gitFolder, storage || 'lfs', 'objects');
}

/** Copies the files of `commit`, which is laid out as `lfs/objects` is, into the clone's store. Returns how many it has. */
export async function storeLfsObjects(commit: string): Promise<number> {
  const folder = await objectFolder();
  const entries = (await git(['ls-tree', '-r', '-l', '-z', '--full-tree', commit])).split('\0').filter(Boolean);
  for (const entry of entries) {
    const { blob, size, name, oid } = ENTRY.exec(entry)?.groups ?? {};
    if (!blob || !name || !oid) throw new UserError(`the checkpoint lists what is no Git LFS object: ${entry}`);
    if (statSync(join(folder, name), { throwIfNoEntry: false })?.size === Number(size)) continue;
    await saveArtifact(folder, { name, sha256: oid }, blobBytes(blob), true);
  }
  return entries.length;
}

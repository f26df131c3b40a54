import { LIMITS } from '../../../shared/src/limits.js';
import type { Changes } from '../../../shared/src/result.js';
import { type Git, shown } from './git.js';

const RECORD = /^([\d-]+)\t([\d-]+)\t(.*)$/s;

/** As `git diff --stat` counts: a binary file has no lines, and a renamed one counts once. */
export async function countChanges(git: Git, from: string, to: string): Promise<Changes> {
  const flags = ['--numstat', '--find-renames', '--ignore-submodules=none', '--no-textconv'];
  const records = await git.records('diff-tree', '-r', '-z', ...flags, from, to);
  const changes: Changes = { files: 0, insertions: 0, deletions: 0, paths: [] };
  let room: number = LIMITS.changedPathBytes;
  for (let at = 0; at < records.length; at++) {
    const [, added, removed, named] = RECORD.exec(records[at] as string) ?? [];
    // A rename's two names are the next two records.
    if (!named) at += 2;
    const path = named || (records[at] as string);
    changes.files++;
    changes.insertions += Number(added) || 0;
    changes.deletions += Number(removed) || 0;
    room -= path.length;
    if (room >= 0 && changes.files <= LIMITS.changedPaths) changes.paths.push(shown(path));
  }
  return changes;
}

// Chooses what to leave out when a checkout's new files are too large to deliver, from their sizes alone.
import type { GitPath } from './git.js';

/** What a file adds to a patch beside its content. */
const HEADER_BYTES = 256;
const LARGE_FILE_BYTES = 1024 * 1024;
const DEEPEST_FOLDER = 32;

export interface NewFile {
  path: GitPath;
  bytes: number;
}

/** A file, or the small files of a folder, whose `path` then ends in a slash. */
export interface Bulk extends NewFile {
  files: NewFile[];
}

export const weightOf = (files: readonly NewFile[]): number =>
  files.reduce((sum, { bytes }) => sum + bytes + HEADER_BYTES, 0);

const bulkOf = (path: GitPath, files: NewFile[]): Bulk => ({
  path,
  files,
  bytes: files.reduce((sum, { bytes }) => sum + bytes, 0),
});

/** A new folder counts as one, unless most of it is in one folder further down, as with `app/` and `app/dist/`. */
function group(folder: GitPath, files: NewFile[], isNew: (folder: GitPath) => boolean, depth: number): Bulk[] {
  const children = new Map<GitPath, NewFile[]>();
  for (const file of files) {
    const child = file.path.slice(0, file.path.indexOf('/', folder.length) + 1) || file.path;
    const siblings = children.get(child);
    if (siblings) siblings.push(file);
    else children.set(child, [file]);
  }
  const half = weightOf(files) / 2;
  const isLopsided = [...children].some(([child, inside]) => child.endsWith('/') && weightOf(inside) >= half);
  if (depth >= DEEPEST_FOLDER || (isNew(folder) && !isLopsided)) return [bulkOf(folder, files)];
  return [...children].flatMap(([child, inside]) =>
    child.endsWith('/') ? group(child, inside, isNew, depth + 1) : [bulkOf(child, inside)],
  );
}

/** The largest paths, until the rest weighs `limit` at most. `isNew` says whether a folder has no tracked file. */
export function chooseLeftOut(files: readonly NewFile[], limit: number, isNew: (folder: GitPath) => boolean): Bulk[] {
  const large = files.filter(({ bytes }) => bytes >= LARGE_FILE_BYTES).map((file) => bulkOf(file.path, [file]));
  const small = group(
    '',
    files.filter(({ bytes }) => bytes < LARGE_FILE_BYTES),
    (folder) => folder !== '' && isNew(folder),
    0,
  );
  const weighed = [...large, ...small].map((bulk) => ({ bulk, weight: weightOf(bulk.files) }));
  const leftOut: Bulk[] = [];
  let excess = weightOf(files) - limit;
  for (const { bulk, weight } of weighed.sort((first, second) => second.weight - first.weight)) {
    if (excess <= 0) break;
    leftOut.push(bulk);
    excess -= weight;
  }
  return leftOut;
}

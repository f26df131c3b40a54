import { createHash, randomUUID } from 'node:crypto';
import { createWriteStream, lstatSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Artifact } from '../../shared/client/index.js';
import { UserError } from '../../shared/src/problem.js';

/** Makes the folders on the way to `name`, refusing any way that could lead out of `folder`. */
function prepare(folder: string, name: string, replace: boolean): string {
  const steps = name.split('/');
  if (steps.some((step) => /^\.{0,2}$|\0/.test(step))) {
    throw new UserError(`the artifact "${name}" has a name that could lead outside ${folder}`);
  }
  mkdirSync(folder, { recursive: true });
  let path = folder;
  for (const [index, step] of steps.entries()) {
    path = join(path, step);
    const found = lstatSync(path, { throwIfNoEntry: false });
    if (index === steps.length - 1) {
      if (found && !replace) throw new UserError(`${path} exists; --force replaces it`);
    } else if (!found) mkdirSync(path);
    else if (!found.isDirectory())
      throw new UserError(`cannot save "${name}": ${path} is a link or a file, not a folder`);
  }
  return path;
}

/** Saves a download under `folder`, whole and intact or not at all, and returns its path. */
export async function saveArtifact(
  folder: string,
  { name, sha256 }: Pick<Artifact, 'name' | 'sha256'>,
  bytes: AsyncIterable<Uint8Array>,
  replace: boolean,
): Promise<string> {
  const path = prepare(folder, name, replace);
  const partial = join(dirname(path), `.muster-${randomUUID()}`);
  const hash = createHash('sha256');
  async function* hashed(): AsyncGenerator<Uint8Array> {
    for await (const piece of bytes) {
      hash.update(piece);
      yield piece;
    }
  }
  try {
    await pipeline(hashed, createWriteStream(partial, { flags: 'wx' }));
    if (hash.digest('hex') !== sha256)
      throw new UserError(`the download of "${name}" is damaged: its SHA-256 is not the expected one; try again`);
    // A rename replaces a link, where a write would follow it.
    renameSync(partial, path);
  } finally {
    rmSync(partial, { force: true });
  }
  return path;
}

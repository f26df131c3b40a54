// A push runs with the sidecar's credentials, so a sandboxed task's commits first move to a repository that it never saw.
import { existsSync } from 'node:fs';
import { copyFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { objectIdSchema } from '../../../shared/src/git-names.js';
import { removeTree } from '../execution/clean-up.js';
import { unconfined } from './confinement.js';
import { Git, lineEnded } from './git.js';
import { saveOutput } from './packing.js';
import type { Surroundings } from './snapshot.js';
import { initBare } from './vault.js';

/** The most that GitHub takes in one push. */
const LARGEST_PACK_BYTES = 2 * 1024 ** 3;

/** `history` is the folder of the objects that the checkout began with. */
export async function openOutlet(
  { access, vault, mirror, checkout }: Surroundings,
  { tips, base, history }: { tips: readonly string[]; base: string; history: string },
): Promise<Git> {
  // Git inside the sandbox has named them, and they are about to become arguments outside.
  for (const commit of [...tips, base]) objectIdSchema.parse(commit);
  const path = vault.file('outlet.git');
  await removeTree(path);
  await initBare(unconfined(access), path, checkout.startBase);
  const lenders = [history, join(mirror.path, 'objects')].filter(existsSync);
  await writeFile(join(path, 'objects', 'info', 'alternates'), lineEnded(lenders));
  if (existsSync(join(mirror.path, 'shallow'))) await copyFile(join(mirror.path, 'shallow'), join(path, 'shallow'));
  const pack = join(path, 'objects', 'pack', 'pack-work.pack');
  const packing = vault.git.fed(lineEnded([...tips, `^${base}`]));
  await saveOutput(packing, ['pack-objects', '--quiet', '--revs', '--stdout'], pack, 'the push', LARGEST_PACK_BYTES);
  const git = new Git(unconfined(access), path).at(path);
  await git.run('index-pack', pack);
  return git;
}

import { realpath } from 'node:fs/promises';
import { relative, resolve } from 'node:path';
import { isByProduct } from '../workspace/by-products.js';
import { asGitPath, type Git, nulEnded, recordsIn, shown } from '../workspace/git.js';

/** Those of `edited` that are still in the checkout, and that no patch will hold because git ignores them. */
export async function findIgnored(git: Git, folder: string, edited: Iterable<string>): Promise<string[]> {
  const root = await realpath(folder);
  const paths = new Set<string>();
  for (const file of edited) {
    // Git refuses a path that leads through a link.
    const real = await realpath(resolve(root, file)).catch(() => undefined);
    if (real?.startsWith(`${root}/`)) paths.add(asGitPath(relative(root, real)));
  }
  const candidates = [...paths].filter((path) => !path.startsWith('.git/') && !isByProduct(folder, path));
  if (candidates.length === 0) return [];
  const asked = nulEnded(candidates.map((path) => `./${path}`));
  // With the index, git would refuse all of them for one that is in a submodule.
  const { stdout } = await git.fed(asked).try('check-ignore', '--no-index', '-z', '--stdin');
  const ignored = recordsIn(stdout);
  const tracked = new Set(ignored.length > 0 ? await git.records('ls-files', '-z') : []);
  return ignored
    .map((path) => path.slice(2))
    .filter((path) => !tracked.has(path))
    .map(shown);
}

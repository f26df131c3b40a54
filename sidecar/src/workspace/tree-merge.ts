// Merges with no work tree, so that none of the work's files is written, and no filter of the machine's runs on one.
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { type Git, shown } from './git.js';

const CONFLICTS = 1;
/** Git's exit code for options that it does not know. */
const USAGE = 129;

export interface MergedTree {
  tree: string;
  conflicts: string[];
}

/** `need` completes "Nothing was pushed:", for a git that is too old. */
export async function mergeTrees(git: Git, first: string, second: string, need: string): Promise<MergedTree> {
  const ran = await git.try('merge-tree', '--write-tree', '-z', '--name-only', '--no-messages', first, second);
  if (ran.code === USAGE) {
    throw new AttemptFailure(
      'push_refused',
      `Nothing was pushed: ${need}, which takes git 2.38 or later on the sidecar.`,
    );
  }
  const [tree = '', ...paths] = ran.stdout.toString('latin1').split('\0').filter(Boolean);
  if (tree === '' || (ran.code !== 0 && ran.code !== CONFLICTS)) {
    const { message } = git.failure(`Nothing was pushed: ${need}, and git cannot do that`, ran);
    throw new AttemptFailure('push_refused', message);
  }
  // Git names no file for some conflicts, such as a folder that was split in two.
  const named = paths.length > 0 ? paths.map(shown) : ['a folder that was renamed'];
  return { tree, conflicts: ran.code === 0 ? [] : named };
}

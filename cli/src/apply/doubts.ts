// Where `apply` cannot be sure how much of the work the checkout has, the user hears what it went by.
import { shortId } from '../views/values.js';
import type { AppliedWork } from './applied.js';
import type { Change } from './change.js';
import type { Checkout } from './checkout.js';
import type { Earlier } from './earlier.js';
import { mergeTrees } from './merge.js';
import { type GitPath, named } from './repository.js';
import { traceOf } from './traces.js';
import { changedPaths, pathsOf } from './trees.js';

const WAY = '--whole merges all of the work again';

const appliedBefore = ({ taskId }: AppliedWork): string => `work of ${shortId(taskId)} was applied here before`;

async function changedSince({ repository, files }: Checkout, { base, end }: AppliedWork): Promise<GitPath[]> {
  const again = await mergeTrees(repository, { base: base.tree, ours: files, theirs: end.tree });
  return [...new Set([...pathsOf(again.conflicts), ...(await changedPaths(repository, files, again.tree))])];
}

/** As when it was applied in another clone, and changed there. */
async function hasPartOfStart({ repository, files }: Checkout, { base, start }: Change): Promise<boolean> {
  if (start === undefined || (await changedPaths(repository, base, start)).size === 0) return false;
  return (await traceOf(repository, { from: base, to: start }, { from: base, to: files })) === 'found';
}

/** `from` is the tree that the merge starts from. */
export async function doubtsAbout(
  checkout: Checkout,
  change: Change,
  { found, unclear }: Earlier,
  from: string,
): Promise<string[]> {
  const isWhole = from === (await checkout.repository.treeOf(change.base));
  const choice = isWhole ? 'so it is merged again' : `so check the result; ${WAY}`;
  const doubts = unclear.map((record) => `${appliedBefore(record)}, but cannot be made out now, ${choice}`);
  for (const record of found) {
    const paths = await changedSince(checkout, record);
    const since = `has since been changed or taken out in ${named(paths)}`;
    if (paths.length > 0) doubts.push(`${appliedBefore(record)}, and ${since}. That stays so; ${WAY}`);
  }
  if (isWhole && doubts.length === 0 && (await hasPartOfStart(checkout, change))) {
    const own = `muster diff ${shortId(change.taskId)} --own`;
    doubts.push(`your files seem to have part of an earlier step; what this one took back may stay, so see ${own}`);
  }
  return [...new Set(doubts)];
}

// How much of some work the checkout was given before, by the records. A merge from there brings only the rest, and
// keeps what the user has made of the earlier part.
import { type AppliedWork, traceOfRecord, untrackedLeftovers } from './applied.js';
import type { Change, Stage } from './change.js';
import type { Checkout } from './checkout.js';
import { ownCommit } from './commits.js';
import { type Lineage, withItsSources } from './lineage.js';
import { mergeTrees } from './merge.js';
import type { Repository } from './repository.js';
import { traceOf } from './traces.js';
import { treeWith } from './trees.js';

/** The records of a task and of those that it builds on, newest first. */
export interface Past {
  records: readonly AppliedWork[];
  lineage: Lineage;
}

export interface Earlier {
  /** Where the work stood, if some of that is still there. */
  stage?: Stage;
  /** The records that `stage` is made of, and those of which there is no trace, or no clear one. */
  found: AppliedWork[];
  unclear: AppliedWork[];
  none: AppliedWork[];
}

/** The base has it if it was pushed, or sent as local changes, before the task began. */
async function isInBase(repository: Repository, { base, end }: AppliedWork, tree: string): Promise<boolean> {
  return (await traceOf(repository, { from: base.tree, to: end.tree }, { from: base.tree, to: tree })) === 'found';
}

export async function earlierIn(
  checkout: Checkout,
  side: keyof AppliedWork['before'],
  change: Change,
  { records, lineage }: Past,
): Promise<Earlier> {
  const { repository } = checkout;
  const earlier: Earlier = { found: [], unclear: [], none: [] };
  const covered = new Set<string>();
  const baseTree = await repository.treeOf(change.base);
  let tree = baseTree;
  for (const record of records) {
    const { taskId, base, end } = record;
    if (covered.has(taskId) || (base.tree !== baseTree && (await isInBase(repository, record, baseTree)))) continue;
    const trace = await traceOfRecord(repository, record, side, checkout[side]);
    if (trace !== 'found') {
      earlier[trace].push(record);
      continue;
    }
    const merged = await mergeTrees(repository, { base: base.tree, ours: tree, theirs: end.tree });
    earlier[merged.conflicts.length > 0 ? 'unclear' : 'found'].push(record);
    if (merged.conflicts.length > 0) continue;
    tree = merged.tree;
    for (const id of withItsSources(lineage, taskId)) covered.add(id);
  }
  if (earlier.found.length === 0) return earlier;
  // From the work's own commit, the later ones can be replayed one by one.
  const own = earlier.found.find(({ end }) => end.tree === tree)?.end;
  return {
    ...earlier,
    stage: own ?? { tree, commit: await ownCommit(repository, tree, [change.base], change.summary) },
  };
}

/** `tree` with the new files that were left behind when work was thrown away, so that a later step can change them. */
export async function withLeftovers(repository: Repository, tree: string, { none, unclear }: Earlier): Promise<string> {
  let result = tree;
  for (const record of [...none, ...unclear].reverse()) {
    const entries = (await untrackedLeftovers(repository, record)).map(({ now }) => now);
    result = await treeWith(repository, result, entries);
  }
  return result;
}

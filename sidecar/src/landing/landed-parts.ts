// The parts of a piece of work that earlier landings have put on the branch.
import type { LandedSource, Story } from '../../../shared/src/landing.js';
import type { AttemptContext } from '../../../shared/src/messages.js';
import type { Attempt } from '../attempt/attempt.js';
import type { HubApi } from '../link/hub-api.js';
import { DoesNotApply, type EarlierWork, importWork } from '../workspace/earlier-work.js';
import type { Staged } from './staging.js';

/** A change that the branch has had already. */
export interface LandedPart {
  base: string;
  commit: string;
}

/** Those of `landed` that count for this branch. */
export async function landedOnBranch(
  { clone, tip }: Staged,
  landed: readonly LandedSource[],
  isForced: boolean,
): Promise<LandedSource[]> {
  // By force, work that has been reverted lands again, with the steps that came with it.
  const undone = isForced ? landed.filter(({ source }) => source === 0).map(({ commit }) => commit) : [];
  const found: LandedSource[] = [];
  for (const each of landed) {
    if (!undone.includes(each.commit) && (await clone.git.isAncestor(each.commit, tip))) found.push(each);
  }
  return found;
}

/** A later step stands for those that it builds on, which it may have rewritten or undone. */
export async function importParts(
  { assignment, signal }: Attempt,
  hub: HubApi,
  { clone, folder, base }: Staged,
  { sources = [], landed }: Pick<AttemptContext, 'sources'> & { landed: readonly LandedSource[] },
): Promise<LandedPart[]> {
  const covered = new Set(landed.flatMap(({ builds_on }) => builds_on));
  const parts: LandedPart[] = [];
  for (const { source: index, commit, local_changes } of landed) {
    const source = sources[index];
    // What the work's own base has is not in its patch.
    if (!source?.base_commit || covered.has(index) || (await clone.git.isAncestor(commit, base))) continue;
    const download: EarlierWork['download'] = (part, file) => hub.downloadPart(assignment, index, part, file, signal);
    const on = (await clone.git.commitOf(source.base_commit)) ?? base;
    const imported = await importWork(clone, folder, { ...source, download }, on).catch((error: unknown) => {
      if (!(error instanceof DoesNotApply)) throw error;
    });
    if (imported)
      parts.push({ base: local_changes ? on : (imported.work?.local?.commit ?? on), commit: imported.commit });
  }
  return parts;
}

/** Without the steps that have a commit of their own already. */
export function storyOfRest(story: Story, { sources = [] }: AttemptContext, landed: readonly LandedSource[]): Story {
  const taskIds = landed.map(({ source }) => sources[source]?.task_id);
  const lastLanded = story.steps.slice(0, -1).findLastIndex(({ task_id }) => taskIds.includes(task_id));
  const steps = story.steps.slice(lastLanded + 1).filter(({ ask }) => ask !== '');
  return lastLanded < 0 || steps.length === 0 ? story : { ...story, steps };
}

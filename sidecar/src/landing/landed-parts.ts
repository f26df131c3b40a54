// The parts of a piece of work that earlier landings have put on the branch.
import type { Story } from '../../../shared/src/landing.js';
import type { AttemptContext } from '../../../shared/src/messages.js';
import type { Attempt } from '../attempt/attempt.js';
import type { HubApi } from '../link/hub-api.js';
import { DoesNotApply, type EarlierWork, importWork } from '../workspace/earlier-work.js';
import type { Staged } from './staging.js';

/** The change from `base` to `commit`, which the branch has as the commit `as`. */
export interface LandedPart {
  taskId: string;
  /** It is the very work that is to land, and not an earlier step or attempt. */
  isWhole: boolean;
  as: string;
  base: string;
  commit: string;
}

/** Nearest first. */
export async function findLandedParts(
  { assignment, signal }: Attempt,
  hub: HubApi,
  { clone, folder, tip, base }: Staged,
  { sources = [], landed = [] }: AttemptContext,
): Promise<LandedPart[]> {
  const { git } = clone;
  const parts: LandedPart[] = [];
  for (const { source: index, commit: as, local_changes } of landed) {
    const source = sources[index];
    const isWhole = index === 0;
    // By force, work that has been reverted lands again.
    if (!source?.base_commit || (isWhole && assignment.task.land?.force)) continue;
    // What the work's own base has is not in its patch.
    if (!(await git.isAncestor(as, tip)) || (!isWhole && (await git.isAncestor(as, base)))) continue;
    const download: EarlierWork['download'] = (part, file) => hub.downloadPart(assignment, index, part, file, signal);
    const on = (await git.commitOf(source.base_commit)) ?? base;
    const imported = await importWork(clone, folder, { ...source, download }, on).catch((error: unknown) => {
      if (!(error instanceof DoesNotApply)) throw error;
    });
    if (!imported) continue;
    const from = local_changes ? on : (imported.work?.local?.commit ?? on);
    parts.push({ taskId: source.task_id, isWhole, as, base: from, commit: imported.commit });
  }
  return parts;
}

/** Without the steps that have a commit of their own already. */
export function storyAfter(story: Story, parts: readonly LandedPart[]): Story {
  const earlier = story.steps.slice(0, -1);
  const lastLanded = earlier.findLastIndex(({ task_id }) => parts.some(({ taskId }) => taskId === task_id));
  const steps = story.steps.slice(lastLanded + 1).filter(({ ask }) => ask !== '');
  return lastLanded < 0 || steps.length === 0 ? story : { ...story, steps };
}

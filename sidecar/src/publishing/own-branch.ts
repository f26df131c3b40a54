// `push: true` alone puts the agent's own commits on `muster/<id>`, in place of those of an earlier attempt.
import type { AttemptReport } from '../../../shared/src/result.js';
import { pushesWork, taskTitle } from '../../../shared/src/task-rules.js';
import type { Assignment } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Masker } from '../output/masker.js';
import { type Outgoing, pushBranch } from '../workspace/push.js';
import { commitsOn, latestOf, refuseIfLate, trailersOf } from './branch-history.js';
import { workMessage } from './commit-message.js';
import { type Authorship, NamedBranch } from './named-branch.js';
import { storyAfter } from './story.js';

/** Of Muster's commit for what the agent left uncommitted. */
export function ownMessage(assignment: Assignment, masker: Masker, report?: AttemptReport): string {
  const { task } = assignment;
  // Work that stays with Muster is read beside its task, so a title is enough.
  const told = pushesWork(task) ? task : { ...task, name: taskTitle(task), prompt: '', command: undefined };
  return workMessage(storyAfter({ ...assignment, task: told }, report), masker, trailersOf(assignment));
}

/** `attemptCommits` gives more commits that are known to be the task's. */
export function pushOwnBranch(
  outgoing: Outgoing,
  branch: string,
  by: Authorship,
  attemptCommits: () => Promise<string[]>,
): Promise<string | undefined> {
  const { git, base, commit } = outgoing;
  return pushBranch(outgoing, branch, undefined, async (tip) => {
    if (tip === undefined) return commit;
    const history = await commitsOn(git, tip, [base]);
    refuseIfLate(history, by.attempt, branch);
    const last = latestOf(history, by.attempt.task_id);
    // `muster land --pr` has made it the branch of a pull request.
    if (history.some(({ isMusters, bases }) => isMusters && bases.length > 0)) {
      return new NamedBranch(outgoing, branch, by).plan(tip);
    }
    const dropped = await commitsOn(git, tip, [base, commit, ...(last ? [last.id] : []), ...(await attemptCommits())]);
    const others = dropped.find(({ isMusters }) => !isMusters);
    if (!others) return commit;
    throw new AttemptFailure(
      'push_refused',
      `Nothing was pushed, because that would replace ${others.id.slice(0, 12)} on ${branch}, which may be a person's commit. "muster fetch ${by.attempt.task_id}" gets the work. A task with "workspace.branch" merges with such commits.`,
    );
  });
}

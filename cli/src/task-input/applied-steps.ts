// Local changes may hold work that the user has applied, and perhaps changed since. To merge that again would double it.
import type { Client, TaskInput } from '../../../shared/client/index.js';
import { stepsTo } from '../../../shared/client/threads.js';
import { LIMITS } from '../../../shared/src/limits.js';
import { UserError } from '../../../shared/src/problem.js';
import { ownChanges } from '../../../shared/src/result.js';
import { hasAppliedWork } from '../apply/applied.js';
import { requireNewHub } from '../hub-access/old-hub.js';
import { note } from '../output/terminal.js';
import { shortId } from '../views/values.js';

/** For a follow-up with new local changes. `task.follow_up_of` is a whole id. */
export async function withAppliedSteps(client: Client, task: TaskInput): Promise<TaskInput> {
  const { follow_up_of, local_changes } = task;
  if (follow_up_of === undefined || !local_changes) return task;
  await requireNewHub(client, '--local-changes');
  const followed = await client.task(follow_up_of);
  const thread = await client.thread(follow_up_of, { brief: true }).all(LIMITS.threadSteps + 1);
  const steps = stepsTo(followed, thread);
  const newest = steps.findLast(({ result, finished_at }) => result?.base_commit || !finished_at);
  let lacksLaterWork = false;
  for (const step of steps.toReversed()) {
    if (newest && (await hasAppliedWork(step.id))) {
      const [had, lacked] = [shortId(step.id), shortId(newest.id)];
      const advice = `run muster apply ${lacked} first, or leave out --local-changes`;
      if (lacksLaterWork) throw new UserError(`this checkout has the work of ${had}, but not of ${lacked}; ${advice}`);
      note(`this checkout has the work of ${had}, so the follow-up starts from your files alone, as a new thread`);
      return { ...task, local_changes: { ...local_changes, holds_work_of: newest.id } };
    }
    lacksLaterWork ||= !step.finished_at || Boolean(ownChanges(step.result)?.files);
  }
  const earlier = followed.spec.local_changes?.holds_work_of;
  if (earlier && !(await hasAppliedWork(earlier))) {
    note(
      `this thread builds on the work of ${shortId(earlier)}, which your files seem to lack now; muster apply brings it back`,
    );
  }
  return task;
}

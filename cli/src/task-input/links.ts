// What the command line may leave out when it names other tasks: most of an id, and the repository.
import type { Client, TaskInput } from '../../../shared/client/index.js';
import { passedOn, workSources } from '../../../shared/src/chains.js';
import { UserError } from '../../../shared/src/problem.js';
import { hasAppliedWork } from '../apply/applied.js';
import { resolveTask, resolveTasks } from '../hub-access/ids.js';
import { isOldHub, requireNewHub } from '../hub-access/old-hub.js';
import { note } from '../output/terminal.js';

/** Holds the place of `workspace.repo` until the hub is asked. It has the form of an address, so it is no relative path. */
export const REPO_OF_EARLIER_TASK = 'inherited:';

/** The earlier `ref` is not copied: one that is given asks for a merge onto its present tip. */
async function withEarlierRepo(client: Client, task: TaskInput): Promise<TaskInput> {
  for (const id of workSources(task)) {
    const earlier = (await client.task(id)).spec.workspace;
    if (!earlier) continue;
    return { ...task, workspace: { ...passedOn(earlier), ...task.workspace, repo: earlier.repo } };
  }
  throw new UserError('the earlier task has no workspace, so there is no repository to take from it; give --repo');
}

/** Work that the user has applied, and perhaps changed since, would conflict with itself if it were merged again. */
async function withAppliedWork(task: TaskInput): Promise<TaskInput> {
  const { follow_up_of, local_changes } = task;
  if (follow_up_of === undefined || !local_changes) return task;
  if (!(await hasAppliedWork(follow_up_of))) return task;
  note("this checkout has the earlier task's work, so the follow-up starts from your files alone");
  return { ...task, local_changes: { ...local_changes, holds_followed_work: true } };
}

export async function withLinksResolved(client: Client, given: TaskInput): Promise<TaskInput> {
  const { follow_up_of, starts_from, depends_on, workspace } = given;
  const task = await withAppliedWork({
    ...given,
    ...(follow_up_of !== undefined && { follow_up_of: await resolveTask(client, follow_up_of) }),
    ...(starts_from && { starts_from: await resolveTasks(client, starts_from) }),
    ...(depends_on && { depends_on: await resolveTasks(client, depends_on) }),
  });
  if (given.catch_up) await requireNewHub(client, 'a follow-up with no prompt');
  if (follow_up_of !== undefined && workspace?.ref !== undefined && (await isOldHub(client))) {
    note("this hub is too old to merge earlier work onto --ref; the task stays on the earlier task's commit");
  }
  return workspace?.repo === REPO_OF_EARLIER_TASK ? withEarlierRepo(client, task) : task;
}

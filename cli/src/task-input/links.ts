// What the command line may leave out when it names other tasks: most of an id, and the repository.
import type { Client, TaskInput } from '../../../shared/client/index.js';
import { passedOn, workSources } from '../../../shared/src/chains.js';
import { UserError } from '../../../shared/src/problem.js';
import { resolveTask, resolveTasks } from '../hub-access/ids.js';
import { isOldHub, requireNewHub } from '../hub-access/old-hub.js';
import { note } from '../output/terminal.js';
import { withAppliedSteps } from './applied-steps.js';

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

export async function withLinksResolved(client: Client, given: TaskInput): Promise<TaskInput> {
  const { follow_up_of, starts_from, depends_on, workspace } = given;
  const task = await withAppliedSteps(client, {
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

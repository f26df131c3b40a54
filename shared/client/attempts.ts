import { UserError } from '../src/problem.js';
import { PATCH_ARTIFACT } from '../src/statuses.js';
import { type Attempt, type Client, isEnded, type Task } from './index.js';
import { shortId } from './short-id.js';

/** The attempt whose work is meant, unless any will do. An earlier one's must not stand in for one that succeeded. */
export function generationMeant(task: Task, asked: number | undefined): number | undefined {
  const hasSucceeded = task.status === 'completed' || task.status === 'partial_pass';
  return asked ?? (hasSucceeded ? task.assignment_generation : undefined);
}

export async function attemptOf(client: Client, taskId: string, generation: number): Promise<Attempt> {
  for await (const attempt of client.attempts(taskId)) if (attempt.generation === generation) return attempt;
  throw new UserError(`the task has no attempt ${generation}`);
}

const READS = 5;

/**
 * A running attempt may replace its checkpoint during a download. So this reads the attempt before and after
 * `download`, and begins again if the part that was being read has changed.
 */
export async function withOneCheckpoint<T>(
  readAttempt: () => Promise<Attempt>,
  part: 'patch' | 'bundle',
  download: (attempt: Attempt) => Promise<T>,
): Promise<[Attempt, T]> {
  let attempt = await readAttempt();
  for (let reads = 0; reads < READS; reads++) {
    const downloading = download(attempt);
    await Promise.allSettled([downloading]);
    const after = await readAttempt();
    if (after.checkpoint?.work?.[part] === attempt.checkpoint?.work?.[part]) return [attempt, await downloading];
    attempt = after;
  }
  throw new UserError('the attempt replaces its checkpoint faster than it can be downloaded; try again later');
}

/** An attempt that changed nothing leaves an empty patch, so a missing one always has another cause. */
async function whyNoPatch(client: Client, task: Task, generation: number | undefined): Promise<string> {
  if (!task.spec.workspace) return 'the task has no workspace, so it has no patch; --repo gives a task one';
  if (generation === undefined) {
    return isEnded(task.status)
      ? `the task ended as ${task.status}, and left no patch`
      : `the task is ${task.status}, and has saved no checkpoint yet`;
  }
  const { outcome, result } = await attemptOf(client, task.id, generation);
  if (outcome === null) return `attempt ${generation} has saved no checkpoint yet`;
  return [`attempt ${generation} left no patch`, ...(result?.warnings ?? []).map(({ message }) => message)].join('; ');
}

/** Every checkpoint has a patch, and an older sidecar leaves only that. */
export async function generationWithPatch(client: Client, task: Task, asked: number | undefined): Promise<number> {
  const generation = generationMeant(task, asked);
  const artifacts = await client.artifacts(task.id, { generation }).all();
  const patch = artifacts.find(({ name }) => name === PATCH_ARTIFACT);
  if (patch) return patch.generation;
  const { follow_up_of, workspace } = task.spec;
  const earlier = follow_up_of && workspace ? `; the step before it is ${shortId(follow_up_of)}` : '';
  throw new UserError((await whyNoPatch(client, task, generation)) + earlier);
}

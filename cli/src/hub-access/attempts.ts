import type { Attempt, Client, Task } from '../../../shared/client/index.js';
import { UserError } from '../../../shared/src/problem.js';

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

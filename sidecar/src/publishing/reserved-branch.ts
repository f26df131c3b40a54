import { AttemptFailure } from '../attempt/attempt-failure.js';

/** A server whose file names ignore case takes either for the other. */
const OF_A_TASK = /^muster\/([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$/i;

/** `muster/<id>` is for work that builds on that task. `line` has the task that would push, and those that it builds on. */
export function refuseIfReserved(branch: string, line: readonly string[], code: 'invalid_task' | 'push_refused'): void {
  const owner = OF_A_TASK.exec(branch)?.[1]?.toLowerCase();
  if (owner === undefined || line.includes(owner)) return;
  throw new AttemptFailure(
    code,
    `${branch} is reserved for task ${owner} and the work that builds on it. Follow that task up, or name another branch.`,
  );
}

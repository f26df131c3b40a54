import type { Attempt, Checkpoint, Task } from '../../../shared/client/index.js';
import { whyNotFinal } from '../../../shared/client/saved-work.js';
import { ago } from './values.js';

export function checkpointText({ generation, saved_at, late, work, has_session }: Checkpoint): string {
  const parts = [work && `commit ${work.commit.slice(0, 12)}`, has_session && "the agent's session"].filter(Boolean);
  const origin = `attempt ${generation}, saved ${ago(saved_at)}${late ? ', after it had closed' : ''}`;
  return [origin, parts.join(' and ')].filter(Boolean).join(': ');
}

/** What to know before taking an attempt's work for the result of its task. `noun` is what was taken. */
export function caveatOf(task: Task, attempt: Attempt, noun: string): string | undefined {
  const { generation, checkpoint } = attempt;
  const reason = whyNotFinal(attempt);
  if (checkpoint && reason) {
    return `this is a checkpoint of attempt ${generation}, saved ${ago(checkpoint.saved_at)}; ${reason}`;
  }
  const isResult = task.status === 'completed' && generation === task.assignment_generation;
  return isResult ? undefined : `this is the ${noun} of attempt ${generation}; the task is ${task.status}`;
}

import { Refusal } from '../../../shared/src/problem.js';
import type { Store } from '../store/store.js';

/** A task's seq and latest generation. Refuses a `?generation=` that it has not had. */
export async function locateAttempt(
  store: Store,
  id: string,
  generation: number | undefined,
): Promise<{ seq: number; latest: number }> {
  const { seq, generation: latest } = await store.tasks.locate(id);
  if (generation !== undefined && (generation < 1 || generation > latest)) {
    throw new Refusal('not_found', `the task has no attempt ${generation}; it has had ${latest}`);
  }
  return { seq, latest };
}

import { type Artifact, type Attempt, type Client, isEnded, type Task } from '../../../shared/client/index.js';
import { mayConcern } from '../live/feed.js';
import { type Query, useQuery } from '../live/query.js';

export interface Details {
  task: Task;
  attempts: Attempt[];
  /** The one that was chosen, else the latest. */
  attempt: Attempt | undefined;
  artifacts: Artifact[];
}

async function loadDetails(client: Client, id: string, chosen: string | undefined): Promise<Details> {
  const task = await client.task(id);
  const attempts = await client.attempts(id).all();
  const attempt = attempts.find(({ generation }) => String(generation) === chosen) ?? attempts.at(-1);
  const artifacts = attempt ? await client.artifacts(id, { generation: attempt.generation }).all() : [];
  return { task, attempts, attempt, artifacts };
}

/** A cancelled task has ended while its attempt may still be stopping. No event tells of a checkpoint. */
function isSettled({ task, attempts }: Details): boolean {
  return isEnded(task.status) && attempts.every((attempt) => attempt.outcome !== null);
}

export function useDetails(id: string, chosenAttempt?: string): Query<Details> {
  return useQuery(
    chosenAttempt ?? 'latest',
    (client) => loadDetails(client, id, chosenAttempt),
    (hint, known) => mayConcern(hint, id) || (hint === 'tick' && !isSettled(known)),
  );
}

/** The task's own result may be that of an earlier attempt. */
export function latestResult({ task, attempts }: Details): Task['result'] {
  return isEnded(task.status) ? (attempts.at(-1)?.result ?? null) : null;
}

import type { Client, Task } from '../../../shared/client/index.js';
import { shortId } from '../../../shared/client/short-id.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { mayConcern } from '../live/feed.js';
import { never, useQuery } from '../live/query.js';

const LOOKED_UP = 60;

export type KnownTasks = ReadonlyMap<string, Task>;

async function lookUp(client: Client, ids: string[]): Promise<KnownTasks> {
  const found = await Promise.all(ids.map((id) => client.tasks({ id, brief: true }).all(1)));
  return new Map(found.flat().map((task) => [task.id, task]));
}

/** The first of `ids`, in brief. They are fetched once, unless their statuses must stay `live`. */
export function useLinkedTasks(ids: readonly string[], { live }: { live: boolean }): KnownTasks {
  const wanted = [...new Set(ids)].slice(0, LOOKED_UP);
  const { data } = useQuery(
    wanted.join(),
    (client) => lookUp(client, wanted),
    live ? (hint) => wanted.some((id) => mayConcern(hint, id)) : never,
  );
  return data ?? new Map();
}

export function titleOf(id: string, known: KnownTasks): string {
  const task = known.get(id);
  return task ? taskTitle(task.spec) : shortId(id);
}

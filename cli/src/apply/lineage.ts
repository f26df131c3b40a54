// Which tasks' work a task's work includes.
import { type Client, HubError, type Task } from '../../../shared/client/index.js';
import { workSources } from '../../../shared/src/chains.js';

/** For a task and each that it builds on, however indirectly: the tasks that it starts from. */
export type Lineage = ReadonlyMap<string, readonly string[]>;

const TASKS_READ = 200;

/** Work that came to a task among the local changes is no part of its own. */
const sourcesOf = ({ spec }: Task): string[] =>
  workSources(spec).filter((id) => id !== spec.local_changes?.holds_work_of);

export async function lineageOf(client: Client, task: Task): Promise<Lineage> {
  const lineage = new Map([[task.id, sourcesOf(task)]]);
  for (const sources of lineage.values()) {
    for (const id of sources) {
      if (lineage.has(id) || lineage.size >= TASKS_READ) continue;
      const source = await client.task(id).catch((error: unknown) => {
        if (error instanceof HubError && error.code === 'not_found') return undefined;
        throw error;
      });
      lineage.set(id, source ? sourcesOf(source) : []);
    }
  }
  return lineage;
}

export function withItsSources(lineage: Lineage, taskId: string): Set<string> {
  const ids = new Set([taskId]);
  for (const id of ids) for (const source of lineage.get(id) ?? []) ids.add(source);
  return ids;
}

import { unlessGone } from '../../../shared/client/hub-error.js';
import type { Client, Task } from '../../../shared/client/index.js';

const LOOKED_UP = 50;

/** The landings of those `tasks` that have not landed, unless they are among `tasks` themselves. */
export async function landingsOf(client: Client, tasks: readonly Task[]): Promise<Task[]> {
  const listed = new Set(tasks.map(({ id }) => id));
  const ids = tasks.flatMap(({ landed, landing_id: id }) => (id && !landed && !listed.has(id) ? id : []));
  const found = await Promise.all(ids.slice(0, LOOKED_UP).map((id) => client.task(id).catch(unlessGone)));
  return found.filter((landing) => landing !== undefined);
}

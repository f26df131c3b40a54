import { unlessGone } from '../../../shared/client/hub-error.js';
import type { Client, Task } from '../../../shared/client/index.js';
import { unlistedLandings } from '../../../shared/client/landing-text.js';

const LOOKED_UP = 50;

export async function landingsOf(client: Client, tasks: readonly Task[]): Promise<Task[]> {
  const ids = unlistedLandings(tasks);
  const found = await Promise.all(ids.slice(0, LOOKED_UP).map((id) => client.task(id).catch(unlessGone)));
  return found.filter((landing) => landing !== undefined);
}

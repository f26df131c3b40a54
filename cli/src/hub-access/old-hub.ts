import { type Client, HubError } from '../../../shared/client/index.js';
import { UserError } from '../../../shared/src/problem.js';

const NO_TASK = '00000000-0000-0000-0000-000000000000';

async function lacksCheckpoints(client: Client): Promise<boolean> {
  try {
    await client.checkpoint(NO_TASK);
    return false;
  } catch (error) {
    if (!(error instanceof HubError) || error.code !== 'not_found') throw error;
    // A missing task has the same code. The words are those of a release, and so cannot change.
    return error.message.startsWith('there is no route');
  }
}

/** Several steps of one command may want to know. */
const answers = new WeakMap<Client, boolean>();

/** Whether the hub is from before checkpoints. Such a hub also ignores a retry's options and a follow-up's `ref`. */
export async function isOldHub(client: Client): Promise<boolean> {
  const isOld = answers.get(client) ?? (await lacksCheckpoints(client));
  answers.set(client, isOld);
  return isOld;
}

/** For what only a newer hub can do. An old one would answer with a word on a route or a parameter. */
export async function requireNewHub(client: Client, feature: string): Promise<void> {
  if (await isOldHub(client)) throw new UserError(`this hub is too old for ${feature}; upgrade it`);
}

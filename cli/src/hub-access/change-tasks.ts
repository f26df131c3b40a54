import { type Client, HubError, type Task } from '../../../shared/client/index.js';
import { EXIT } from '../exit-status.js';
import { note, present } from '../output/terminal.js';
import { oneLine } from '../output/text.js';
import { statusCounts } from '../views/values.js';
import { resolveBatch, resolveTasks } from './ids.js';

/** Cancels or retries a batch, or each of some tasks. One that refuses does not hold up the others. */
export async function changeTasks(
  client: Client,
  verb: 'cancel' | 'retry',
  given: readonly string[],
  options: { batch?: string; json?: boolean },
): Promise<void> {
  if (options.batch !== undefined) {
    const batch = await client[`${verb}Batch`](await resolveBatch(client, options.batch));
    return present(options, batch, ({ id, counts }) => oneLine(`${id} ${statusCounts(counts)}`));
  }
  for (const id of await resolveTasks(client, given)) {
    try {
      present(options, await client[verb](id), ({ status }: Task) => oneLine(`${id} ${status}`));
    } catch (error) {
      if (!(error instanceof HubError) || (error.code !== 'conflict' && error.code !== 'not_found')) throw error;
      process.exitCode = EXIT.failed;
      note(error.message.includes(id) ? error.message : `${id}: ${error.message}`);
    }
  }
}

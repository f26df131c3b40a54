import { type Batch, type Client, HubError, type RetryRefusals, type Task } from '../../../shared/client/index.js';
import { EXIT } from '../exit-status.js';
import { note, present } from '../output/terminal.js';
import { oneLine } from '../output/text.js';
import { statusCounts } from '../views/values.js';
import { resolveBatch, resolveTasks } from './ids.js';

interface Change {
  task(id: string): Promise<Task>;
  batch(id: string): Promise<Batch & RetryRefusals>;
}

export function tellRefusals({ refusals = [] }: RetryRefusals): void {
  for (const refusal of refusals) note(refusal);
  if (refusals.length > 0) process.exitCode = EXIT.failed;
}

/** Cancels or retries a batch, or each of some tasks. One that refuses does not hold up the others. */
export async function changeTasks(
  client: Client,
  change: Change,
  given: readonly string[],
  options: { batch?: string; json?: boolean },
): Promise<void> {
  if (options.batch !== undefined) {
    const batch = await change.batch(await resolveBatch(client, options.batch));
    present(options, batch, ({ id, counts }) => oneLine(`${id} ${statusCounts(counts)}`));
    return tellRefusals(batch);
  }
  for (const id of await resolveTasks(client, given)) {
    try {
      present(options, await change.task(id), ({ status }: Task) => oneLine(`${id} ${status}`));
    } catch (error) {
      if (!(error instanceof HubError) || (error.code !== 'conflict' && error.code !== 'not_found')) throw error;
      process.exitCode = EXIT.failed;
      note(error.message.includes(id) ? error.message : `${id}: ${error.message}`);
    }
  }
}

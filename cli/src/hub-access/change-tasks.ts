import { type Batch, type Client, HubError, type Task } from '../../../shared/client/index.js';
import { EXIT } from '../exit-status.js';
import { note, present } from '../output/terminal.js';
import { oneLine } from '../output/text.js';
import { statusCounts } from '../views/values.js';
import { resolveTasks } from './ids.js';

export function batchLine({ id, counts }: Batch): string {
  return oneLine(`${id} ${statusCounts(counts)}`);
}

/** Cancels, retries or reviews each of some tasks. One that refuses does not hold up the others. */
export async function changeTasks(
  client: Client,
  change: (id: string) => Promise<Task>,
  given: readonly string[],
  options: { json?: boolean },
  outcomeOf: (task: Task) => string = ({ status }) => status,
): Promise<void> {
  for (const id of await resolveTasks(client, given)) {
    try {
      present(options, await change(id), (task) => oneLine(`${id} ${outcomeOf(task)}`));
    } catch (error) {
      if (!(error instanceof HubError) || (error.code !== 'conflict' && error.code !== 'not_found')) throw error;
      process.exitCode = EXIT.failed;
      note(error.message.includes(id) ? error.message : `${id}: ${error.message}`);
    }
  }
}

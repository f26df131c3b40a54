import type { Command } from 'commander';
import { requireTasksOrBatch } from '../flag-values.js';
import { addExamples, BATCH_HELP, TASK_ID_HELP } from '../help.js';
import { batchLine, changeTasks } from '../hub-access/change-tasks.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { resolveBatch } from '../hub-access/ids.js';
import { present } from '../output/terminal.js';

export function define(command: Command): void {
  command.argument('[id...]', TASK_ID_HELP).option('--batch <batch>', BATCH_HELP);
  addHubFlags(command);
  addExamples(command, 'muster cancel 5e1f09c2', 'muster cancel --batch friday');
  command.action((ids: string[], options: HubOptions & { batch?: string }) => {
    requireTasksOrBatch(command, ids, options.batch);
    return withHub(options, async (client) => {
      if (options.batch === undefined) return changeTasks(client, (id) => client.cancel(id), ids, options);
      present(options, await client.cancelBatch(await resolveBatch(client, options.batch)), batchLine);
    });
  });
}

import type { Command } from 'commander';
import { requireTasksOrBatch } from '../flag-values.js';
import { addExamples, BATCH_HELP, TASK_ID_HELP } from '../help.js';
import { changeTasks } from '../hub-access/change-tasks.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { addFilterFlags, type FilterOptions, filterOf } from '../hub-access/task-filter.js';
import { present } from '../output/terminal.js';
import { counted } from '../output/text.js';

export function define(command: Command): void {
  command
    .argument('[id...]', TASK_ID_HELP)
    .option('--batch <batch>', BATCH_HELP)
    .option('--dead-letters', 'every dead letter that passes the filters');
  addFilterFlags(command.optionsGroup('Filters for --dead-letters:'));
  addHubFlags(command);
  addExamples(
    command,
    'muster retry 5e1f09c2',
    'muster retry --batch friday',
    'muster retry --dead-letters --failure-code timeout',
  );
  command.action((ids: string[], options: HubOptions & FilterOptions & { deadLetters?: boolean }) => {
    if (options.deadLetters) {
      if (ids.length > 0) command.error('give a task id or --dead-letters, not both');
      return withHub(options, async (client) => {
        const answer = await client.retryDeadLetters(await filterOf(client, options));
        present(options, answer, ({ retried }) => `${counted(retried, 'dead letter')} queued again`);
      });
    }
    const { runner, agent, label, failureCode, search } = options;
    if ((runner ?? agent ?? label ?? failureCode ?? search) !== undefined)
      command.error('a filter needs --dead-letters');
    requireTasksOrBatch(command, ids, options.batch);
    return withHub(options, (client) => changeTasks(client, 'retry', ids, options));
  });
}

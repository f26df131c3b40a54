import type { Command } from 'commander';
import type { Task, TaskStatus } from '../../../shared/client/index.js';
import { TASK_STATUSES } from '../../../shared/src/statuses.js';
import { collectList } from '../flag-values.js';
import { addExamples, BATCH_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { addFilterFlags, type FilterOptions, filterOf } from '../hub-access/task-filter.js';
import { addLimitFlags, type ListOptions, printList } from '../output/list.js';
import { oneLine } from '../output/text.js';
import { taskTable } from '../views/task-table.js';

interface Options extends HubOptions, FilterOptions, ListOptions {
  status?: TaskStatus[];
  ids?: boolean;
}

export function define(command: Command): void {
  command.option('--status <a,b>', TASK_STATUSES.join(', '), collectList).option('--batch <batch>', BATCH_HELP);
  addFilterFlags(command);
  addLimitFlags(command);
  command.option('--ids', 'print whole ids and nothing else');
  addHubFlags(command);
  addExamples(command, 'muster ls --status queued', 'muster ls --batch friday --status failed,dead_letter');
  command.action((options: Options) =>
    withHub(options, async (client) => {
      if (options.status?.length === 0 || options.status?.some((status) => !TASK_STATUSES.includes(status))) {
        command.error(`--status must be one of ${TASK_STATUSES.join(', ')}`);
      }
      const tasks = client.tasks({
        ...(await filterOf(client, options)),
        status: options.status,
        brief: !options.json,
      });
      const view = options.ids ? (items: Task[]) => items.map(({ id }) => oneLine(id)) : taskTable;
      await printList(tasks, options, view, 'no tasks found');
    }),
  );
}

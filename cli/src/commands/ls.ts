import type { Command } from 'commander';
import type { Task, TaskStatus } from '../../../shared/client/index.js';
import { TASK_STATUSES } from '../../../shared/src/statuses.js';
import { collectList } from '../flag-values.js';
import { addExamples, BATCH_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { landingsOf } from '../hub-access/landings-of.js';
import { isOldHub, requireNewHub } from '../hub-access/old-hub.js';
import { addFilterFlags, type FilterOptions, filterOf } from '../hub-access/task-filter.js';
import { addLimitFlags, type ListOptions, printList } from '../output/list.js';
import { oneLine } from '../output/text.js';
import { attentionTable, taskTable } from '../views/task-table.js';
import { noteHowToAnswer } from '../watching/waiting-notes.js';

interface Options extends HubOptions, FilterOptions, ListOptions {
  status?: TaskStatus[];
  attention?: boolean;
  ids?: boolean;
}

export function define(command: Command): void {
  command.option('--status <a,b>', TASK_STATUSES.join(', '), collectList).option('--batch <batch>', BATCH_HELP);
  command.option('--attention', 'only tasks that need a person, and have no verdict yet');
  addFilterFlags(command);
  addLimitFlags(command);
  command.option('--ids', 'print whole ids and nothing else');
  addHubFlags(command);
  addExamples(
    command,
    'muster ls --attention',
    'muster ls --status queued',
    'muster ls --batch friday --status failed,dead_letter',
  );
  command.action((options: Options) =>
    withHub(options, async (client) => {
      if (options.status?.length === 0 || options.status?.some((status) => !TASK_STATUSES.includes(status))) {
        command.error(`--status must be one of ${TASK_STATUSES.join(', ')}`);
      }
      if (options.attention) await requireNewHub(client, '--attention');
      // A script that lists a batch gets that batch's own tasks.
      const showsThreads = options.batch !== undefined && !options.json && !options.ids && !(await isOldHub(client));
      const tasks = client.tasks({
        ...(await filterOf(client, options)),
        status: options.status,
        attention: options.attention,
        brief: !options.json,
        with_follow_ups: showsThreads || undefined,
      });
      const tableOf = options.attention ? attentionTable : taskTable;
      let tabled: Task[] = [];
      const view = async (items: Task[]): Promise<string[]> => {
        if (options.ids) return items.map(({ id }) => oneLine(id));
        tabled = items;
        return tableOf(items, await landingsOf(client, items));
      };
      await printList(tasks, options, view, options.attention ? 'no task needs attention' : 'no tasks found');
      noteHowToAnswer(tabled);
    }),
  );
}

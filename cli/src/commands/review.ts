import { type Command, Option } from 'commander';
import type { Task } from '../../../shared/client/index.js';
import { addExamples, TASK_ID_HELP } from '../help.js';
import { changeTasks } from '../hub-access/change-tasks.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { requireNewHub } from '../hub-access/old-hub.js';

interface Options extends HubOptions {
  accept?: boolean;
  reject?: boolean;
  note?: string;
}

export function define(command: Command): void {
  command
    .argument('<id...>', TASK_ID_HELP)
    .addOption(new Option('--accept', 'the result will do').conflicts('reject'))
    .option('--reject', 'the result will not do, and what it cost counts as waste')
    .option('--note <text>', 'why; it is kept with the verdict');
  addHubFlags(command);
  command.addHelpText('after', '\nIt needs a token with the role maintain or admin. A retry voids the verdict.');
  addExamples(
    command,
    'muster review 5e1f09c2 77d0a3b8 --accept',
    'muster review 5e1f09c2 --reject --note "removed the test"',
  );
  command.action((given: string[], options: Options) => {
    if (!options.accept && !options.reject) command.error('give --accept or --reject');
    const verdict = options.accept ? 'accepted' : 'rejected';
    return withHub(options, async (client) => {
      await requireNewHub(client, 'verdicts');
      const review = (id: string): Promise<Task> => client.review(id, { verdict, note: options.note });
      await changeTasks(client, review, given, options, () => verdict);
    });
  });
}

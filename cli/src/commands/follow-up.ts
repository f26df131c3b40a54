import type { Command } from 'commander';
import { addExamples, TASK_ID_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { addTaskFlags, fieldsFromFlags } from '../task-input/from-flags.js';
import { withLinksResolved } from '../task-input/links.js';
import { addWaitFlag, type HandInOptions, handInTask } from '../watching/hand-in.js';

export function define(command: Command): void {
  command.argument('<id>', TASK_ID_HELP).argument('[prompt...]', 'what to do next, or a command after --');
  addWaitFlag(command);
  addTaskFlags(command);
  addHubFlags(command);
  command.addHelpText(
    'after',
    '\nIt waits for a task that has not ended. --ref merges the work onto the present tip of that ref.',
  );
  addExamples(
    command,
    'muster follow-up 5e1f09c2 "Now add a test for leap years" --wait',
    'muster follow-up 5e1f09c2 --ref main "Make the tests pass on the latest main"',
  );
  command.action(async (id: string, words: string[], options: HubOptions & HandInOptions) => {
    const task = await fieldsFromFlags(command, words, id);
    if (task.prompt === undefined && task.command === undefined)
      command.error('say what to do next, in a prompt after the id');
    await withHub(options, async (client) => handInTask(client, await withLinksResolved(client, task), options));
  });
}

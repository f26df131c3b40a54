import type { Command } from 'commander';
import { addExamples, TASK_ID_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { addTaskFlags, fieldsFromFlags, withWholeIds } from '../task-input/from-flags.js';
import { addWaitFlag, type HandInOptions, handInTask } from '../watching/hand-in.js';

export function define(command: Command): void {
  command.argument('<id>', TASK_ID_HELP).argument('[prompt...]', 'what to do next, or a command after --');
  addWaitFlag(command);
  addTaskFlags(command);
  addHubFlags(command);
  addExamples(command, 'muster follow-up 5e1f09c2 "Now add a test for leap years" --wait');
  command.action(async (id: string, words: string[], options: HubOptions & HandInOptions) => {
    const task = await fieldsFromFlags(command, words, id);
    if (task.prompt === undefined && task.command === undefined)
      command.error('say what to do next, in a prompt after the id');
    await withHub(options, async (client) => handInTask(client, await withWholeIds(client, task), options));
  });
}

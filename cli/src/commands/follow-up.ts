import type { Command } from 'commander';
import { addExamples, TASK_ID_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { addSurroundingFlags, type SurroundingOptions, Surroundings } from '../project/surroundings.js';
import { addTaskFlags, fieldsFromFlags } from '../task-input/from-flags.js';
import { withLinksResolved } from '../task-input/links.js';
import { addWaitFlag, type HandInOptions, handInTask } from '../watching/hand-in.js';

export function define(command: Command): void {
  command.argument('<id>', TASK_ID_HELP).argument('[prompt...]', 'what to do next, or a command after --');
  addWaitFlag(command);
  addTaskFlags(command);
  addSurroundingFlags(command, false);
  addHubFlags(command);
  command.addHelpText(
    'after',
    '\nIt waits for a task that has not ended. --ref merges the work onto the present tip of that ref.\nWith --ref and no prompt it merges and checks, and calls the agent only for a conflict or a failed check.',
  );
  addExamples(
    command,
    'muster follow-up 5e1f09c2 "Now add a test for leap years" --wait',
    'muster follow-up last --ref main',
  );
  command.action(async (id: string, words: string[], options: HubOptions & HandInOptions & SurroundingOptions) => {
    const fields = await fieldsFromFlags(command, words, id);
    if (fields.prompt === undefined && fields.command === undefined) {
      if (fields.workspace?.ref === undefined) {
        command.error('say what to do next, in a prompt after the id, or give --ref to bring it up to date');
      }
      fields.catch_up = true;
    }
    const surroundings = await Surroundings.find(options, fields);
    await withHub(options, async (client) => {
      const task = await withLinksResolved(client, surroundings.completeAlone(fields));
      await surroundings.prepare(client, [task]);
      await handInTask(client, task, options);
    });
  });
}

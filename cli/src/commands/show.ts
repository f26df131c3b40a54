import { type Command, Option } from 'commander';
import { unlessGone } from '../../../shared/client/hub-error.js';
import { LIMITS } from '../../../shared/src/limits.js';
import { requireTasksOrBatch } from '../flag-values.js';
import { addExamples, BATCH_HELP, TASK_ID_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { resolveBatch, resolveTask } from '../hub-access/ids.js';
import { isOldHub } from '../hub-access/old-hub.js';
import { print, printJson } from '../output/terminal.js';
import { safeLines } from '../output/text.js';
import { printBatch } from '../views/batch-page.js';
import { taskPage } from '../views/task-page.js';

export function define(command: Command): void {
  command
    .argument('[id]', TASK_ID_HELP)
    .option('--batch <batch>', BATCH_HELP)
    .addOption(new Option('--report', "print the task's report, in Markdown").conflicts(['batch', 'json']));
  addHubFlags(command);
  addExamples(command, 'muster show 5e1f09c2', 'muster show --batch friday');
  command.action((given: string, options: HubOptions & { batch?: string; report?: boolean }) => {
    requireTasksOrBatch(command, command.args, options.batch);
    return withHub(options, async (client) => {
      if (options.batch !== undefined) {
        return printBatch(client, await client.batch(await resolveBatch(client, options.batch)), options);
      }
      const id = await resolveTask(client, given);
      if (options.report) return print(safeLines(await client.report(id)));
      const [task, attempts] = await Promise.all([client.task(id), client.attempts(id).all()]);
      const dialogue = task.messages ? await client.messages(id).all() : undefined;
      if (options.json) return printJson({ ...task, attempts, dialogue });
      const thread = (await isOldHub(client)) ? [] : await client.thread(id, { brief: true }).all(LIMITS.threadSteps);
      const relatedId = task.spec.land?.task_id ?? task.landing_id;
      const related = relatedId === undefined ? undefined : await client.task(relatedId).catch(unlessGone);
      print(taskPage(task, attempts, thread, related, dialogue));
    });
  });
}

import type { Command } from 'commander';
import { positiveInteger } from '../flag-values.js';
import { addExamples, TASK_ID_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { resolveTask } from '../hub-access/ids.js';
import { note, relay } from '../output/terminal.js';
import { printable } from '../output/text.js';
import { printLog } from '../watching/log-printer.js';
import { outageNotes } from '../watching/outage-notes.js';
import { WaitingNotes } from '../watching/waiting-notes.js';

interface Options extends HubOptions {
  follow?: boolean;
  generation?: number;
  tailBytes?: number;
}

export function define(command: Command): void {
  command
    .argument('<id>', TASK_ID_HELP)
    .option('-f, --follow', 'go on until the task ends')
    .option('--generation <n>', 'this attempt, and not the latest', positiveInteger)
    .option('--tail-bytes <n>', 'start about this far before the end', positiveInteger);
  addHubFlags(command, 'print a line of JSON for each piece, with its attempt and stream');
  addExamples(command, 'muster logs -f 5e1f09c2');
  command.action((given: string, options: Options) =>
    withHub(options, async (client) => {
      const { follow, generation, tailBytes } = options;
      const task = await client.task(await resolveTask(client, given));
      new WaitingNotes().tell(task);
      if (task.assignment_generation === 0 && !follow) return note('the task has not run, so it has no log');
      const chunks = client.logs(task.id, { ...outageNotes(), follow, generation, tail_bytes: tailBytes });
      if (!options.json) await printLog(chunks, process.stdout, process.stdout);
      else for await (const chunk of chunks) await relay(process.stdout, `${printable(JSON.stringify(chunk))}\n`);
    }),
  );
}

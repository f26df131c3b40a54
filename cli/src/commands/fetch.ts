import type { Command } from 'commander';
import { fetchCheckpoint, generationWithCheckpoint } from '../apply/download.js';
import { type FetchedRef, requireClone } from '../clone/import-work.js';
import { positiveInteger } from '../flag-values.js';
import { addExamples, TASK_ID_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { resolveTask } from '../hub-access/ids.js';
import { table } from '../output/table.js';
import { note, present } from '../output/terminal.js';
import { caveatOf } from '../views/checkpoint-text.js';

function refTable({ refs }: { refs: FetchedRef[] }): string[] {
  return table(refs, [
    { title: 'REF', text: ({ ref }) => ref },
    { title: 'COMMIT', text: ({ commit }) => commit.slice(0, 12) },
    { title: 'HOLDS', text: ({ holds }) => holds, maxWidth: 80 },
  ]);
}

export function define(command: Command): void {
  command
    .argument('<id>', TASK_ID_HELP)
    .option('--generation <n>', 'this attempt, and not the latest that has a checkpoint', positiveInteger);
  addHubFlags(command);
  command.addHelpText(
    'after',
    '\nRun it inside a clone. It makes refs under refs/muster/, and leaves HEAD, the index and your files alone.',
  );
  addExamples(command, 'muster fetch 5e1f09c2', 'muster fetch 5e1f09c2 --generation 1');
  command.action(async (given: string, options: HubOptions & { generation?: number }) => {
    await requireClone();
    await withHub(options, async (client) => {
      const task = await client.task(await resolveTask(client, given));
      const generation = await generationWithCheckpoint(client, task, options.generation);
      const { attempt, work, refs } = await fetchCheckpoint(client, task.id, generation);
      const caveat = caveatOf(task, attempt, 'work');
      if (caveat) note(caveat);
      present(options, { task_id: task.id, generation, base_commit: work.base_commit, refs }, refTable);
    });
  });
}

import type { Command } from 'commander';
import type { Batch } from '../../../shared/client/index.js';
import { formatRoughly } from '../../../shared/src/duration.js';
import { addExamples } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { addLimitFlags, type ListOptions, printList } from '../output/list.js';
import { table } from '../output/table.js';
import { batchCounts, batchStatus } from '../views/batch-page.js';
import { ago, cost, shortId } from '../views/values.js';

function batchTable(batches: Batch[]): string[] {
  return table(batches, [
    { title: 'ID', text: ({ id }) => shortId(id) },
    { title: 'NAME', text: ({ name }) => name, maxWidth: 48 },
    { title: 'STATUS', text: batchStatus },
    { title: 'SUBMITTED', text: ({ created_at }) => ago(created_at) },
    { title: 'TIME', text: ({ duration_ms }) => formatRoughly(duration_ms) },
    { title: 'COST', text: ({ usage }) => cost(usage) },
    { title: 'TASKS', text: batchCounts },
  ]);
}

export function define(command: Command): void {
  addLimitFlags(command);
  addHubFlags(command);
  addExamples(command, 'muster batches --limit 5');
  command.action((options: HubOptions & ListOptions) =>
    withHub(options, (client) =>
      printList(client.batches(), options, batchTable, 'no batches yet; muster submit -f FILE makes one'),
    ),
  );
}

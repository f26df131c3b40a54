import type { Batch, Client, TaskStatus } from '../../../shared/client/index.js';
import { TASK_STATUSES } from '../../../shared/src/statuses.js';
import { facts } from '../output/table.js';
import { print, printJson } from '../output/terminal.js';
import { counted } from '../output/text.js';
import { taskTable } from './task-table.js';
import { cost, duration, shortId, statusCounts, tokens } from './values.js';

const SHOWN_TASKS = 100;
const NOT_COMPLETED: TaskStatus[] = TASK_STATUSES.filter((status) => status !== 'completed');

export function batchStatus({ status, timed_out }: Batch): string {
  return timed_out ? 'timed out' : status;
}

function summary(batch: Batch): string[] {
  const recoveries = [
    counted(batch.retries, 'retry', 'retries'),
    counted(batch.fallbacks, 'fallback'),
    counted(batch.early_terminations, 'early termination'),
  ];
  return facts([
    ['Batch', batch.id],
    ['Name', batch.name],
    ['Status', batchStatus(batch)],
    ['Tasks', statusCounts(batch.counts)],
    ['Time', `${duration(batch.duration_ms)}, with ${duration(batch.run_time_ms)} of work`],
    ['Tokens', tokens(batch.usage)],
    ['Cost', cost(batch.usage)],
    ['Recoveries', recoveries.join(', ')],
  ]);
}

/** A batch's tasks, oldest first, and then its summary. Of a large batch, people see only what did not complete. */
export async function printBatch(client: Client, batch: Batch, options: { json?: boolean }): Promise<void> {
  const filter = { batch_id: batch.id, brief: true };
  if (options.json) return printJson({ ...batch, tasks: (await client.tasks(filter).all()).reverse() });
  const status = batch.total > SHOWN_TASKS ? NOT_COMPLETED : undefined;
  const tasks = (await client.tasks({ ...filter, status }).all(SHOWN_TASKS)).reverse();
  const hidden = batch.total - tasks.length;
  print([
    ...(tasks.length > 0 ? [...taskTable(tasks), ''] : []),
    ...(hidden > 0
      ? [`${counted(hidden, 'task')} not shown; see muster ls --all --batch ${shortId(batch.id)}`, '']
      : []),
    ...summary(batch),
  ]);
}

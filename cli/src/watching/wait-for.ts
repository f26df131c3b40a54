import type { Batch, Client, Task } from '../../../shared/client/index.js';
import { every, systemClock } from '../../../shared/src/clock.js';
import { formatRoughly } from '../../../shared/src/duration.js';
import { isEnded, OPEN_STATUSES } from '../../../shared/src/statuses.js';
import { EXIT } from '../exit-status.js';
import { landingsOf } from '../hub-access/landings-of.js';
import { clearProgress, print, printJson, showProgress } from '../output/terminal.js';
import { batchCounts, printBatch } from '../views/batch-page.js';
import { taskDetail, taskTable } from '../views/task-table.js';
import { cost, shortId } from '../views/values.js';
import { outageNotes } from './outage-notes.js';
import { isStuck, WaitingNotes } from './waiting-notes.js';

interface WaitOptions {
  json?: boolean;
  signal?: AbortSignal;
  notes?: WaitingNotes;
}

const BATCH_NOTES_MS = 10_000;

function batchProgress(batch: Batch): string {
  const { counts, total, duration_ms, usage } = batch;
  const open = OPEN_STATUSES.reduce((sum, status) => sum + counts[status], 0);
  return [`${total - open}/${total} ended`, batchCounts(batch), formatRoughly(duration_ms), cost(usage)]
    .filter(Boolean)
    .join(' | ');
}

/** Prints the tasks once all have ended. The exit status is 0 only if all of them completed. */
export async function waitForTasks(client: Client, ids: readonly string[], options: WaitOptions): Promise<void> {
  const { signal, notes = new WaitingNotes() } = options;
  const startedAt = Date.now();
  const ended: Task[] = [];
  const onProgress = (task: Task): void => {
    if (isStuck(task)) notes.tell(task);
    if (!isEnded(task.status)) notes.tellOfQuestionsAround(client, task, ids.slice(ended.length + 1));
    const parts = [
      `${ended.length}/${ids.length} ended`,
      `${shortId(task.id)} ${task.status}`,
      formatRoughly(Date.now() - startedAt),
    ];
    showProgress([...parts, taskDetail(task)].filter(Boolean).join(' | '));
  };
  for (const id of ids) ended.push(await client.wait(id, { ...outageNotes(), signal, onProgress }));
  if (ended.some(({ status }) => status !== 'completed')) process.exitCode = EXIT.failed;
  if (options.json) for (const task of ended) printJson(task);
  else print(taskTable(ended, await landingsOf(client, ended)));
}

/** The same for a batch. */
export async function waitForBatch(client: Client, id: string, options: WaitOptions): Promise<void> {
  const { signal, notes = new WaitingNotes() } = options;
  const onProgress = (batch: Batch): void => {
    showProgress(batchProgress(batch));
    if (batch.attention > 0 && batch.counts.queued > 0) void notes.tellOfQuestions(client, { batch_id: id });
  };
  const timer = every(systemClock, BATCH_NOTES_MS, () => void notes.tellOfBatch(client, id));
  const batch = await client.waitBatch(id, { ...outageNotes(), signal, onProgress }).finally(() => timer.cancel());
  clearProgress();
  if (batch.counts.completed !== batch.total) process.exitCode = EXIT.failed;
  await printBatch(client, batch, options);
}

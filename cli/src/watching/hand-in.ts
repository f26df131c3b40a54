import type { Command } from 'commander';
import type { BatchInput, Client, TaskInput } from '../../../shared/client/index.js';
import { note, print, printJson } from '../output/terminal.js';
import { counted } from '../output/text.js';
import { shortId } from '../views/values.js';
import { waitForBatch, waitForTasks } from './wait-for.js';
import { isStuck, WaitingNotes } from './waiting-notes.js';

export interface HandInOptions {
  wait?: boolean;
  json?: boolean;
}

export function addWaitFlag(command: Command): void {
  command.option('--wait', 'wait for the end; the exit status is 0 only if every task completed');
}

/** With `--wait --json` the only output is the final state. */
function printReceipt(receipt: { id: string }, { json, wait }: HandInOptions): void {
  if (!json) print(receipt.id);
  else if (!wait) printJson(receipt);
}

export async function handInTask(client: Client, input: TaskInput, options: HandInOptions): Promise<void> {
  const task = await client.submit(input);
  printReceipt(task, options);
  const notes = new WaitingNotes();
  if (isStuck(task)) notes.tell(task);
  if (options.wait) await waitForTasks(client, [task.id], { ...options, notes });
}

export async function handInBatch(client: Client, input: BatchInput, options: HandInOptions): Promise<void> {
  const receipt = await client.submitBatch(input);
  printReceipt(receipt, options);
  note(`the batch has ${counted(receipt.task_ids.length, 'task')}; see muster show --batch ${shortId(receipt.id)}`);
  const notes = new WaitingNotes();
  await notes.tellOfBatch(client, receipt.id);
  if (options.wait) await waitForBatch(client, receipt.id, { ...options, notes });
}

import { type Comparison, compareCells, matrixOf } from '../../../shared/client/cells.js';
import type { Batch, Client, Task, TaskStatus } from '../../../shared/client/index.js';
import { isAsking, needyTasks } from '../../../shared/client/questions.js';
import { inThreadOrder, usageOfSteps } from '../../../shared/client/threads.js';
import { formatRoughly } from '../../../shared/src/duration.js';
import { LIMITS } from '../../../shared/src/limits.js';
import { TASK_STATUSES } from '../../../shared/src/statuses.js';
import { landingsOf } from '../hub-access/landings-of.js';
import { isOldHub } from '../hub-access/old-hub.js';
import { facts, section } from '../output/table.js';
import { note, print, printJson } from '../output/terminal.js';
import { counted } from '../output/text.js';
import { noteHowToAnswer } from '../watching/waiting-notes.js';
import { attentionLines } from './attention-list.js';
import { capNotes, capText } from './budget-text.js';
import { cellTable } from './cell-table.js';
import { outcomeSection } from './outcome-table.js';
import { taskTable } from './task-table.js';
import { cost, needsAttention, shortId, statusCounts, tokens } from './values.js';

const SHOWN_TASKS = 100;
const NOT_COMPLETED: TaskStatus[] = TASK_STATUSES.filter((status) => status !== 'completed');

export function batchStatus({ status, timed_out, at_cap }: Batch): string {
  if (at_cap) return 'at its cap';
  return timed_out ? 'timed out' : status;
}

export function batchCounts({ counts, attention }: Batch): string {
  return statusCounts(counts) + (attention ? `; ${counted(attention, 'needs', 'need')} attention` : '');
}

function summary(batch: Batch, followUps: readonly Task[]): string[] {
  const furtherCost = cost(usageOfSteps(followUps));
  const recoveries = [
    counted(batch.retries, 'retry', 'retries'),
    counted(batch.fallbacks, 'fallback'),
    counted(batch.early_terminations, 'early termination'),
  ];
  return facts([
    ['Batch', batch.id],
    ['Name', batch.name],
    ['Status', batchStatus(batch)],
    ['Tasks', batchCounts(batch)],
    ['Time', `${formatRoughly(batch.duration_ms)}, with ${formatRoughly(batch.run_time_ms)} of work`],
    ['Tokens', tokens(batch.usage)],
    ['Cost', capText(batch) ?? cost(batch.usage)],
    ['Recoveries', recoveries.join(', ')],
    [
      'Follow-ups',
      followUps.length > 0 && `${followUps.length} since${furtherCost ? `, for ${furtherCost} more` : ''}`,
    ],
  ]);
}

const urgencyOf = (task: Task): number => Number(isAsking(task)) + Number(needsAttention(task));

/** Questions first, then the others that need a person, and otherwise oldest first. Of a large batch, only what did not end well. */
async function tasksToShow(client: Client, batch: Batch): Promise<Task[]> {
  const filter = { batch_id: batch.id, brief: true };
  const isLarge = batch.total > SHOWN_TASKS;
  const needy = isLarge && batch.attention > 0 ? await needyTasks(client, { batch_id: batch.id }, SHOWN_TASKS) : [];
  const others = await client.tasks({ ...filter, status: isLarge ? NOT_COMPLETED : undefined }).all(SHOWN_TASKS);
  const tasks = [...new Map([...needy, ...others].map((task) => [task.id, task])).values()];
  return tasks
    .slice(0, SHOWN_TASKS)
    .reverse()
    .sort((first, second) => urgencyOf(second) - urgencyOf(first));
}

/** The later steps of the batch's threads, oldest first. They are not among its counts. */
async function followUpsOf(client: Client, { id }: Batch): Promise<Task[]> {
  if (await isOldHub(client)) return [];
  const followUps: Task[] = [];
  // They are newer than the batch's own tasks, and so come first.
  for await (const task of client.tasks({ batch_id: id, with_follow_ups: true, brief: true })) {
    if (task.batch_id === id || followUps.length === SHOWN_TASKS) break;
    followUps.unshift(task);
  }
  return followUps;
}

/** A table cuts its last column to fit, so the reasons are given again in full. */
function whatNeedsAttention({ id, attention }: Batch, tasks: readonly Task[]): string[] {
  if (!attention) return [];
  const lines = attentionLines(tasks.filter(needsAttention), attention, `muster ls --attention --batch ${shortId(id)}`);
  const heading = `${counted(attention, 'task needs', 'tasks need')} attention`;
  return [...section(heading, lines).slice(1), ''];
}

/** A batch goes on counting the tasks that retention has removed. */
function missingLines({ id, total }: Batch, shown: number): string[] {
  if (shown >= total) return [];
  const missing = counted(total - shown, 'task');
  if (total <= SHOWN_TASKS) return [`${missing} removed after the hub's retention`, ''];
  return [`${missing} not shown; muster ls --all --batch ${shortId(id)} lists those that the hub still keeps`, ''];
}

/** All of a large batch is read only if there is a cell among the tasks that are shown, or among its newest. */
async function matricesOf(client: Client, batch: Batch, shown: readonly Task[]): Promise<Comparison[]> {
  const tasks = (limit?: number): Promise<Task[]> => client.tasks({ batch_id: batch.id, brief: true }).all(limit);
  const hasCell = (among: readonly Task[]): boolean => among.some((task) => matrixOf(task) !== undefined);
  const isWanted = hasCell(shown) || (batch.total > SHOWN_TASKS && hasCell(await tasks(LIMITS.pageItems)));
  return isWanted ? compareCells((await tasks()).reverse()) : [];
}

function matrixJson({ name, cells }: Comparison): object {
  return { name, cells: cells.map(({ task, values }) => ({ task_id: task.id, values })) };
}

/** A batch's tasks, and then its summary. */
export async function printBatch(client: Client, batch: Batch, options: { json?: boolean }): Promise<void> {
  const follow_ups = await followUpsOf(client, batch);
  if (options.json) {
    const tasks = (await client.tasks({ batch_id: batch.id, brief: true }).all()).reverse();
    const matrices = compareCells(tasks).map(matrixJson);
    return printJson({
      ...batch,
      tasks,
      ...(matrices.length > 0 && { matrices }),
      ...(follow_ups.length > 0 && { follow_ups }),
    });
  }
  const tasks = await tasksToShow(client, batch);
  const rows = follow_ups.length > 0 ? inThreadOrder([...tasks, ...follow_ups]).map(({ task }) => task) : tasks;
  print([
    ...(rows.length > 0 ? [...taskTable(rows, await landingsOf(client, rows)), ''] : []),
    ...missingLines(batch, tasks.length),
    ...(await matricesOf(client, batch, tasks)).flatMap(cellTable),
    ...whatNeedsAttention(batch, tasks),
    ...summary(batch, follow_ups),
    ...outcomeSection(batch.outcomes),
  ]);
  for (const line of capNotes(batch)) note(line);
  // They are not among the batch's own tasks, which are explained above.
  noteHowToAnswer(follow_ups);
}

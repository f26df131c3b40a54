// Finding the tasks that wait for an answer. They need attention, but have not ended, so `toReview` lacks them.
import { linkedTasks } from '../src/chains.js';
import type { Task } from '../src/task.js';
import type { Client } from './client.js';
import type { TaskFilter } from './filters.js';

const TASKS_SEARCHED = 50;

export type AskingTask = Task & { question: string; question_id: number; question_expires_at: string };

/** A hub of the first release sends no `question`. */
export function isAsking(task: Task): task is AskingTask {
  return typeof task.question === 'string';
}

/** In brief and newest first. */
export async function askingTasks(
  client: Client,
  filter: TaskFilter & { with_follow_ups?: boolean },
  most: number,
): Promise<AskingTask[]> {
  const admitsThem = filter.attention !== false && [filter.status ?? 'queued'].flat().includes('queued');
  if (!admitsThem) return [];
  const tasks = await client.tasks({ ...filter, attention: true, status: 'queued', brief: true }).all(most);
  return tasks.filter(isAsking);
}

/** The tasks that need a person, in brief. Questions come first, since their work stands still. */
export async function needyTasks(client: Client, filter: TaskFilter, most: number): Promise<Task[]> {
  const [asking, newest] = await Promise.all([
    askingTasks(client, filter, most),
    client.tasks({ ...filter, attention: true, brief: true }).all(most),
  ]);
  return [...new Map([...asking, ...newest].map((task) => [task.id, task])).values()].slice(0, most);
}

/** The nearest task whose question holds this one up, directly or through others. */
export async function questionAhead(client: Client, task: Task): Promise<AskingTask | undefined> {
  const awaitedBy = ({ waiting, spec }: Task): string[] => (waiting?.reason === 'dependency' ? linkedTasks(spec) : []);
  const ids = new Set(awaitedBy(task));
  if (ids.size === 0 || task.question === undefined) return undefined;
  const asking = await askingTasks(client, {}, TASKS_SEARCHED);
  let searched = 0;
  for (const id of asking.length > 0 ? ids : []) {
    const found = asking.find((each) => ids.has(each.id));
    if (found || ++searched > TASKS_SEARCHED) return found;
    // Retention may have removed one that has completed.
    const awaited = await client.task(id).catch(() => undefined);
    for (const next of awaited ? awaitedBy(awaited) : []) ids.add(next);
  }
  return undefined;
}

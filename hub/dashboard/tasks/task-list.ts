// From the list's address to its tasks.

import type { Client, Task, TaskFilter, TaskStatus } from '../../../shared/client/index.js';
import { needyTasks } from '../../../shared/client/questions.js';
import { UserError } from '../../../shared/src/problem.js';
import type { Params } from '../app/route.js';

const ID_PART = /^[0-9a-f-]{1,36}$/i;
/** Shorter text is more likely a word or a number, and is in some id by chance. */
const LIKELY_ID_CHARS = 6;
const LEADING_TASKS = 50;
const FOLLOW_UPS_AT_FIRST = 20;
const MOST_FOLLOW_UPS = 500;

export interface TaskList {
  /** As it was sent, with the search read as an id or as text. */
  filter: TaskFilter;
  /** On a batch's first page: those that need a person. */
  leading: Task[];
  rest: Task[];
  nextCursor: string | null;
}

/** It may be written as on the command line, or as in the API. */
function labelOf(text: string | undefined): string | undefined {
  return text?.trim().replace(/\s*[:=]\s*/, ':') || undefined;
}

export function filterOf({ status, attention, runner, agent, batch_id, failure_code, label, q }: Params): TaskFilter {
  return {
    status: status ? (status.split(',') as TaskStatus[]) : undefined,
    attention: attention ? attention !== 'false' : undefined,
    runner: runner || undefined,
    agent: agent || undefined,
    batch_id: batch_id || undefined,
    failure_code: failure_code || undefined,
    label: labelOf(label),
    q: q?.trim() || undefined,
  };
}

export function isFiltered(filter: TaskFilter): boolean {
  return Object.values(filter).some((value) => value !== undefined);
}

/** Whether it shows less than a whole batch, or than all tasks. */
export function isNarrowed(filter: TaskFilter): boolean {
  return isFiltered({ ...filter, batch_id: undefined });
}

/** The ways to read the search, the likelier first. */
function readingsOf(filter: TaskFilter): [TaskFilter, TaskFilter?] {
  const { q, ...rest } = filter;
  if (!q || !ID_PART.test(q)) return [filter];
  const byId = { ...rest, id: q };
  return q.length >= LIKELY_ID_CHARS ? [byId, filter] : [filter, byId];
}

/** Loads the likelier reading of the search, and the other if that finds nothing. */
export async function search<Found>(
  filter: TaskFilter,
  load: (reading: TaskFilter) => Promise<Found>,
  isEmpty: (found: Found) => boolean,
): Promise<Found> {
  if (filter.label && !/^[^:]+:/.test(String(filter.label))) {
    throw new UserError('Write the label with its value, as in team=web.');
  }
  const [likelier, other] = readingsOf(filter);
  const found = await load(likelier);
  return other && isEmpty(found) ? load(other) : found;
}

/** They are newer than the batch's own tasks, so they come first, whichever page their first task is on. */
async function loadFollowUps(client: Client, batch_id: string): Promise<Task[]> {
  const listing = client.tasks({ batch_id, with_follow_ups: true, brief: true });
  const isLater = (task: Task): boolean => task.batch_id !== batch_id;
  const first = await listing.all(FOLLOW_UPS_AT_FIRST);
  const mayHaveMore = first.length === FOLLOW_UPS_AT_FIRST && first.every(isLater);
  return (mayHaveMore ? await listing.all(MOST_FOLLOW_UPS) : first).filter(isLater);
}

/** Adds the follow-ups that go back to one of `tasks`. */
function withFollowUps(tasks: Task[], newestFirst: Task[]): Task[] {
  const found = new Map(tasks.map((task) => [task.id, task]));
  for (const task of newestFirst.toReversed()) {
    if (found.has(task.spec.follow_up_of ?? '')) found.set(task.id, task);
  }
  return [...found.values()];
}

async function loadPage(client: Client, filter: TaskFilter, cursor: string | undefined): Promise<TaskList> {
  const wholeBatch = isNarrowed(filter) ? undefined : filter.batch_id;
  const [page, leading, followUps] = await Promise.all([
    client.tasks({ ...filter, brief: true }).page({ cursor }),
    wholeBatch ? needyTasks(client, filter, LEADING_TASKS) : [],
    wholeBatch ? loadFollowUps(client, wholeBatch) : [],
  ]);
  const rest = page.items.filter((task) => !leading.some(({ id }) => id === task.id));
  return {
    filter,
    leading: cursor ? [] : withFollowUps(leading, followUps),
    rest: withFollowUps(rest, followUps),
    nextCursor: page.next_cursor,
  };
}

export function loadTaskList(client: Client, filter: TaskFilter, cursor: string | undefined): Promise<TaskList> {
  return search(
    filter,
    (reading) => loadPage(client, reading, cursor),
    ({ rest }) => rest.length === 0,
  );
}

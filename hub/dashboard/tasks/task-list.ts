// From the list's address to its tasks.
import type { Client, Task, TaskFilter, TaskStatus } from '../../../shared/client/index.js';
import { UserError } from '../../../shared/src/problem.js';
import type { Params } from '../app/route.js';

const ID_PART = /^[0-9a-f-]{1,36}$/i;
/** Shorter text is more likely a word or a number, and is in some id by chance. */
const LIKELY_ID_CHARS = 6;
const LEADING_TASKS = 50;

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

async function load(client: Client, filter: TaskFilter, cursor: string | undefined): Promise<TaskList> {
  const leads = filter.batch_id !== undefined && !isNarrowed(filter);
  const [page, leading] = await Promise.all([
    client.tasks({ ...filter, brief: true }).page({ cursor }),
    leads ? client.tasks({ ...filter, attention: true, brief: true }).all(LEADING_TASKS) : [],
  ]);
  const rest = page.items.filter((task) => !leading.some(({ id }) => id === task.id));
  return { filter, leading: cursor ? [] : leading, rest, nextCursor: page.next_cursor };
}

export async function loadTaskList(client: Client, filter: TaskFilter, cursor: string | undefined): Promise<TaskList> {
  if (filter.label && !/^[^:]+:/.test(String(filter.label))) {
    throw new UserError('Write the label with its value, as in team=web.');
  }
  const [likelier, other] = readingsOf(filter);
  const list = await load(client, likelier, cursor);
  return other && list.rest.length === 0 ? load(client, other, cursor) : list;
}

import type { Client, Task } from '../../../shared/client/index.js';
import { isTaskId } from '../../../shared/src/batch-plan.js';
import { UserError } from '../../../shared/src/problem.js';
import { shortId } from '../views/values.js';
import { isOldHub } from './old-hub.js';

const CANDIDATES_SHOWN = 3;
const BATCHES_SEARCHED = 10_000;

function onlyMatch(ids: readonly string[], noun: string, given: string): string {
  const [first, second] = ids;
  if (first === undefined) throw new UserError(`no ${noun} matches "${given}"`);
  if (second === undefined) return first;
  const shown = ids.slice(0, CANDIDATES_SHOWN).join(', ') + (ids.length > CANDIDATES_SHOWN ? ', …' : '');
  throw new UserError(`more than one ${noun} matches "${given}": ${shown}`);
}

/** Shorter text is more likely a mistyped name, and would match some id by chance. */
const SHORTEST_ID_PART = 6;

/** The one of `items` with this name, else the one whose id holds this text. */
export function pickByNameOrId(
  items: readonly { id: string; name: string | null }[],
  noun: string,
  given: string,
): string {
  const named = items.filter(({ name }) => name === given);
  const matches =
    named.length > 0
      ? named
      : items.filter(({ id }) => given.length >= SHORTEST_ID_PART && id.includes(given.toLowerCase()));
  return onlyMatch(
    matches.map(({ id }) => id),
    noun,
    given,
  );
}

const LAST = 'last';
const TASKS_SEARCHED = 20_000;
const NAME_LENGTH = 256;
/** As tables show an id. Shorter text that looks like one, such as "db" or "add", may well be a name. */
const SHOWN_ID_LENGTH = 8;

/** Others may use the hub too, so it is the newest of this token's. */
async function lastSubmitted(client: Client): Promise<string> {
  const { name } = await client.whoami();
  let searched = 0;
  for await (const { id, submitted_by } of client.tasks({ brief: true })) {
    if (submitted_by === name) return id;
    if (++searched === TASKS_SEARCHED) break;
  }
  throw new UserError(`"${LAST}" is the newest task that your token (${name}) submitted, and there is no recent one`);
}

/** The newest task of that name, which in a thread is the last step. Within a batch, being newer means nothing. */
async function byName(client: Client, name: string): Promise<string[]> {
  if (name === '' || name.length > NAME_LENGTH) return [];
  const [newest] = await client
    .tasks({ name, brief: true })
    .all(1)
    .catch(async (error: unknown) => ((await isOldHub(client)) ? [] : Promise.reject(error)));
  if (!newest?.batch_id) return newest ? [newest.id] : [];
  const peers = await client.tasks({ name, batch_id: newest.batch_id, brief: true }).all(CANDIDATES_SHOWN + 1);
  return peers.map(({ id }) => id);
}

async function byIdPart(client: Client, part: string): Promise<string[]> {
  if (!/^[0-9a-f-]{1,36}$/.test(part)) return [];
  return (await client.tasks({ id: part, brief: true }).all(CANDIDATES_SHOWN + 1)).map(({ id }) => id);
}

/** Takes an id, a part of one, a name, or `last`. */
export async function resolveTask(client: Client, given: string): Promise<string> {
  const part = given.trim().toLowerCase();
  if (isTaskId(part)) return part;
  if (given === LAST) return lastSubmitted(client);
  const searches = [() => byName(client, given), () => byIdPart(client, part)];
  for (const search of part.length < SHOWN_ID_LENGTH ? searches : searches.toReversed()) {
    const ids = await search();
    if (ids.length > 0) return onlyMatch(ids, 'task', given);
  }
  throw new UserError(`no task matches "${given}"; see muster ls`);
}

/** For a command that reads a task's work, of which a landing has none. */
export async function taskWithWork(client: Client, given: string, command: string): Promise<Task> {
  const task = await client.task(await resolveTask(client, given));
  if (!task.spec.land) return task;
  const work = shortId(task.spec.land.task_id);
  throw new UserError(`${given} is a landing, and ${work} has the work; use muster ${command} ${work}`);
}

export async function resolveTasks(client: Client, given: readonly string[]): Promise<string[]> {
  const ids = new Set<string>();
  for (const each of given) ids.add(await resolveTask(client, each));
  return [...ids];
}

export async function resolveBatch(client: Client, given: string): Promise<string> {
  return isTaskId(given) ? given : pickByNameOrId(await client.batches().all(BATCHES_SEARCHED), 'batch', given);
}

import type { Client } from '../../../shared/client/index.js';
import { isTaskId } from '../../../shared/src/batch-plan.js';
import { UserError } from '../../../shared/src/problem.js';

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

/** Refuses text that no id could hold. */
export function idPart(given: string): string {
  const part = given.trim().toLowerCase();
  if (/^[0-9a-f-]{1,36}$/.test(part)) return part;
  throw new UserError(`"${given}" is not a task id or a part of one; see muster ls`);
}

export async function resolveTask(client: Client, given: string): Promise<string> {
  const part = idPart(given);
  if (isTaskId(part)) return part;
  const tasks = await client.tasks({ id: part, brief: true }).all(CANDIDATES_SHOWN + 1);
  return onlyMatch(
    tasks.map(({ id }) => id),
    'task',
    given,
  );
}

export async function resolveTasks(client: Client, given: readonly string[]): Promise<string[]> {
  const ids = new Set<string>();
  for (const each of given) ids.add(await resolveTask(client, each));
  return [...ids];
}

export async function resolveBatch(client: Client, given: string): Promise<string> {
  return isTaskId(given) ? given : pickByNameOrId(await client.batches().all(BATCHES_SEARCHED), 'batch', given);
}

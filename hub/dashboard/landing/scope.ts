// What a person must know before landing a task's work.
import type { Client, Task } from '../../../shared/client/index.js';
import { earlierSteps, startedFromLocalChanges } from '../../../shared/client/landing-scope.js';
import { formatBytes } from '../../../shared/src/limits.js';
import { messageOf } from '../../../shared/src/problem.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import { unseenIn } from '../diff/unseen.js';
import { type Content, loadWholePatch } from '../task/shown-patch.js';

export interface LandingScope {
  earlier: Task[];
  hasLocalChanges: boolean;
  /** What of the work the page does not show. */
  unseen: string[];
}

export function unseenOf({ bytes, text }: Content): string[] {
  if (text !== undefined) return unseenIn(text);
  return bytes === 0 ? [] : [`The patch of ${formatBytes(bytes)} is too large for this page, which shows none of it.`];
}

async function loadUnseen(client: Client, { id, assignment_generation: generation }: Task): Promise<string[]> {
  try {
    const artifact = (await client.artifacts(id, { generation }).all()).find(({ name }) => name === PATCH_ARTIFACT);
    return artifact ? unseenOf(await loadWholePatch(client, id, artifact)) : ['The hub has no patch of this work.'];
  } catch (error) {
    return [`The diff could not be loaded: ${messageOf(error)}`];
  }
}

/** `known` is what the reviewer has not seen, if the page has the diff already. */
export async function loadScope(client: Client, work: Task, known?: string[]): Promise<LandingScope> {
  const [earlier, hasLocalChanges, unseen] = await Promise.all([
    earlierSteps(client, work),
    startedFromLocalChanges(client, work),
    known ?? loadUnseen(client, work),
  ]);
  return { earlier, hasLocalChanges, unseen };
}

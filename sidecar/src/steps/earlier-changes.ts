import { stat } from 'node:fs/promises';
import type { AttemptContext } from '../../../shared/src/messages.js';
import type { Attempt } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { HubApi } from '../link/hub-api.js';

interface Patching {
  hub: Pick<HubApi, 'downloadPatch'>;
  /** Where to save the patch. */
  file: string;
  /** Returns why it does not apply, if it does not. */
  apply(file: string): Promise<string | undefined>;
}

/** Brings in the patch of the work that the hub chose to start from, and returns whether that changed anything. */
export async function applyEarlierChanges(
  { assignment, logbook, signal }: Attempt,
  previous: NonNullable<AttemptContext['previous']>,
  { hub, file, apply }: Patching,
): Promise<boolean> {
  const source = `task ${previous.task_id}, attempt ${previous.generation}`;
  if (!previous.has_patch) {
    if (previous.base_commit) logbook.warn('patch_not_applied', `The hub has no patch of ${source}.`);
    return false;
  }
  await hub.downloadPatch(assignment, file, signal);
  if ((await stat(file)).size === 0) return false;
  const obstacle = await apply(file);
  if (obstacle === undefined) {
    logbook.say(`Carrying on from the changes of ${source}.`);
    return true;
  }
  const message = `The changes of ${source}, do not apply: ${obstacle}`;
  // A follow-up is about the earlier changes, and makes no sense without them. A retry can start again.
  if (assignment.task.follow_up_of) throw new AttemptFailure('invalid_task', message);
  logbook.warn('patch_not_applied', message);
  logbook.say(`${message}\nThis attempt starts without them.`);
  return false;
}

import { messageOf } from '../../../shared/src/problem.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import type { Attempt } from '../attempt/attempt.js';
import type { Logbook } from '../attempt/logbook.js';
import type { Artifacts } from '../workspace/artifacts.js';
import { pushBranch } from '../workspace/push.js';
import type { Snapshot } from '../workspace/snapshot.js';
import type { Conversation } from './conversation.js';
import type { StructuredOutput } from './structured-output.js';

const NAMES_IN_MESSAGE = 10;

export function hasSucceeded({ outcome }: AttemptReport): boolean {
  return outcome === 'completed' || outcome === 'partial_pass';
}

/** Returns the snapshot, if one could be taken, and whether the hub has its patch. */
export async function savePatch(
  logbook: Pick<Logbook, 'warn'>,
  artifacts: Artifacts,
  takeSnapshot: () => Promise<Snapshot>,
  file: string,
): Promise<{ snapshot?: Snapshot; isSafe: boolean }> {
  try {
    const snapshot = await takeSnapshot();
    if (snapshot.gap) logbook.warn('patch_incomplete', snapshot.gap);
    await snapshot.writePatch(file);
    return { snapshot, isSafe: await artifacts.save(PATCH_ARTIFACT, { file }) };
  } catch (error) {
    logbook.warn('artifact_skipped', `${PATCH_ARTIFACT} was not saved: ${messageOf(error)}`);
    return { isSafe: false };
  }
}

/** Muster's own artifacts, on how the runner was started and what it answered. */
export async function saveRecords(
  artifacts: Artifacts,
  runs: Conversation['invocations'],
  structured: StructuredOutput | undefined,
): Promise<void> {
  const last = runs.at(-1);
  if (last) {
    await artifacts.saveJson('cli_invocation.json', {
      ...last,
      schema_fallback_retry: structured?.fallbackReason !== undefined,
      schema_fallback_reason: structured?.fallbackReason ?? null,
      structured_output_unknown_keys: structured?.unknown?.unknown_keys ?? [],
      runs: runs.map(({ argv }) => ({ argv })),
    });
  }
  if (structured?.unknown) await artifacts.saveJson('structured_output_unknown_keys.json', structured.unknown);
}

/** Not `invalid_task`, for which the hub would have another sidecar do the paid work again. */
export function failedForLinks(report: AttemptReport, names: string[]): AttemptReport {
  const listed = names.slice(0, NAMES_IN_MESSAGE).join(', ') + (names.length > NAMES_IN_MESSAGE ? ' and more' : '');
  const message = `These artifacts lead outside the task's folder: ${listed}. They were not uploaded. Have the task copy the files in, or take them out of "artifacts".`;
  return { ...report, outcome: 'failed', failure: { code: 'invalid_output', message } };
}

/** Returns the branch, if it was pushed. */
export async function push({ assignment, logbook }: Attempt, snapshot: Snapshot): Promise<string | undefined> {
  const { task_id, generation, task } = assignment;
  const { branch } = snapshot.checkout;
  try {
    await pushBranch({ task_id, generation, title: logbook.masker.mask(taskTitle(task)) }, snapshot);
    logbook.say(`Pushed to ${branch}.`);
    return branch;
  } catch (error) {
    logbook.warn('push_failed', messageOf(error));
    return undefined;
  }
}

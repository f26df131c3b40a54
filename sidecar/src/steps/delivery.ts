import { messageOf } from '../../../shared/src/problem.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import type { Job } from '../execution/job.js';
import { Artifacts } from '../workspace/artifacts.js';
import { type Checkout, leaveCheckout } from '../workspace/checkout.js';
import { pushBranch } from '../workspace/push.js';
import { Snapshot } from '../workspace/snapshot.js';
import type { Conversation } from './conversation.js';
import type { StructuredOutput } from './structured-output.js';

/** What an attempt got as far as making. */
export interface Products {
  folder?: string;
  checkout?: Checkout;
  conversation?: Conversation;
  structured?: StructuredOutput;
}

const NAMES_IN_MESSAGE = 10;

const hasSucceeded = ({ outcome }: AttemptReport): boolean => outcome === 'completed' || outcome === 'partial_pass';

/** Not `invalid_task`, for which the hub would have another agent do the paid work again. */
function failedForLinks(report: AttemptReport, names: string[]): AttemptReport {
  const listed = names.slice(0, NAMES_IN_MESSAGE).join(', ') + (names.length > NAMES_IN_MESSAGE ? ' and more' : '');
  const message = `These artifacts lead outside the task's folder: ${listed}. They were not uploaded. Have the task copy the files in, or take them out of "artifacts".`;
  return { ...report, outcome: 'failed', failure: { code: 'invalid_output', message } };
}

async function saveRecords(artifacts: Artifacts, { conversation, structured }: Products): Promise<void> {
  const runs = conversation?.invocations ?? [];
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

/** Returns the snapshot, if one could be taken, and whether the hub has its patch. */
async function savePatch(
  job: Job,
  checkout: Checkout,
  artifacts: Artifacts,
  signal: AbortSignal,
): Promise<{ snapshot?: Snapshot; safe: boolean }> {
  try {
    const snapshot = await Snapshot.take(job, checkout, signal);
    const file = job.files.path(PATCH_ARTIFACT);
    await snapshot.writePatch(file);
    return { snapshot, safe: await artifacts.save(PATCH_ARTIFACT, { file }) };
  } catch (error) {
    job.warn('artifact_skipped', `${PATCH_ARTIFACT} was not saved: ${messageOf(error)}`);
    return { safe: false };
  }
}

/** Sends the patch first, since that is the paid work. Only naming an artifact outside changes the outcome. */
export async function deliver(
  job: Job,
  products: Products,
  made: AttemptReport,
  signal: AbortSignal,
): Promise<AttemptReport> {
  const { folder, checkout } = products;
  const artifacts = new Artifacts(job, signal);
  const patch = checkout && (await savePatch(job, checkout, artifacts, signal));
  await saveRecords(artifacts, products);
  const globs = job.task.artifacts ?? [];
  const outside = folder && globs.length > 0 ? await artifacts.collect(folder, globs, checkout && PATCH_ARTIFACT) : [];
  const report = outside.length > 0 && hasSucceeded(made) ? failedForLinks(made, outside) : made;
  if (!checkout || !patch) return report;

  const result = { ...report.result, base_commit: checkout.baseCommit };
  if (patch.snapshot && job.task.workspace?.push && hasSucceeded(report)) {
    try {
      await pushBranch(job, patch.snapshot);
      result.branch = checkout.branch;
      job.say(`Pushed to ${checkout.branch}.`);
    } catch (error) {
      job.warn('push_failed', messageOf(error));
    }
  }
  if (!patch.safe) {
    const where = `${checkout.folder} on ${job.host.agent}`;
    job.warn('checkout_kept', `The patch did not reach the hub, so the checkout stays for 7 days in ${where}.`);
  }
  await leaveCheckout(checkout.folder, !patch.safe);
  return { ...report, result };
}

import type { AttemptReport } from '../../../shared/src/result.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import type { TaskSpec } from '../../../shared/src/task-spec.js';
import type { Fence } from '../sandbox/fence.js';
import type { Artifacts } from '../workspace/artifacts.js';
import type { Conversation } from './conversation.js';
import type { StructuredOutput } from './structured-output.js';

const NAMES_IN_MESSAGE = 10;

export function hasSucceeded({ outcome }: AttemptReport): boolean {
  return outcome === 'completed' || outcome === 'partial_pass';
}

/** Muster's own artifacts by name, on how the runner was started and what it answered. */
export function recordsOf(
  runs: Conversation['invocations'],
  structured: StructuredOutput | undefined,
): Record<string, unknown> {
  const last = runs.at(-1);
  const invocation = last && {
    ...last,
    schema_fallback_retry: structured?.fallbackReason !== undefined,
    schema_fallback_reason: structured?.fallbackReason ?? null,
    structured_output_unknown_keys: structured?.unknown?.unknown_keys ?? [],
    runs: runs.map(({ argv }) => ({ argv })),
  };
  return {
    ...(invocation && { 'cli_invocation.json': invocation }),
    ...(structured?.unknown && { 'structured_output_unknown_keys.json': structured.unknown }),
  };
}

/** Saves the files that the task's `artifacts` name. Naming one outside the folder fails a task that had succeeded. */
export async function saveTaskArtifacts(
  artifacts: Artifacts,
  { artifacts: globs = [], workspace }: TaskSpec,
  { folder, fence }: { folder: string; fence?: Fence },
  report: AttemptReport,
): Promise<AttemptReport> {
  const names = await artifacts.collect(folder, globs, { reserved: workspace && PATCH_ARTIFACT, fence });
  if (names.length === 0 || !hasSucceeded(report)) return report;
  const listed = names.slice(0, NAMES_IN_MESSAGE).join(', ') + (names.length > NAMES_IN_MESSAGE ? ' and more' : '');
  const message = `These artifacts lead outside the task's folder: ${listed}. They were not uploaded. Have the task copy the files in, or take them out of "artifacts".`;
  // Not `invalid_task`, for which the hub would have another sidecar do the paid work again.
  return { ...report, outcome: 'failed', failure: { code: 'invalid_output', message } };
}

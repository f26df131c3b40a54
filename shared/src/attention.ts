// Why a task needs a person, and the verdict that settles it.
import { z } from 'zod';
import { ownChanges, type TaskResult } from './result.js';
import { strictObject } from './validation.js';

/**
 * The warnings which mean that work may be missing, or not what was asked. The others only inform, or say why a task is
 * a partial pass.
 */
const DOUBTFUL_WARNINGS: ReadonlySet<string> = new Set([
  // The agent may not have done the job.
  'no_changes',
  'tests_weakened',
  'protected_changed',
  'check_cannot_run',
  'background_stopped',
  'no_model_call',
  'permission_denied',
  'network_denied',
  'empty_output',
  'cannot_ask',
  'question_unanswered',
  'message_missed',
  // It started from less than it should have, or left a merge unfinished.
  'start_incomplete',
  'patch_not_applied',
  'local_changes_outdated',
  'lfs_missing',
  'merge_conflict',
  'conflict_untouched',
  // Some of its work is not where it is expected.
  'ignored_files',
  'work_set_aside',
  'work_not_saved',
  'checkout_kept',
  'files_left_out',
  'commits_too_large',
  'patch_incomplete',
  'delivery_incomplete',
  'push_failed',
  'pull_request_failed',
  'branch_outdated',
  'artifact_skipped',
  'no_artifacts',
  'invalid_result',
  'data_too_large',
  // What it delivered cannot be passed on as it is.
  'secret_in_artifact',
]);

/** The codes of those warnings that put the work in doubt, each once. */
export function doubtsOn(result: Partial<TaskResult> | null | undefined): string[] {
  const codes = new Set(result?.warnings?.map(({ code }) => code));
  // A patch is an answer too.
  if (ownChanges(result)?.files) codes.delete('empty_output');
  return [...codes].filter((code) => DOUBTFUL_WARNINGS.has(code));
}

const VERDICTS = ['accepted', 'rejected'] as const;

export const reviewInputSchema = strictObject({
  verdict: z.enum(VERDICTS),
  note: z.string().max(4_096).optional(),
  generation: z
    .int()
    .min(0)
    .optional()
    .describe("The task's assignment_generation as you saw it. If it has run again since, the verdict is refused"),
});
export type ReviewInput = z.infer<typeof reviewInputSchema>;

export const reviewSchema = z.object({
  verdict: z.enum(VERDICTS),
  note: z.string().nullable(),
  by: z.string().describe("The token's name"),
  at: z.string().meta({ format: 'date-time' }),
  generation: z.int().describe("The task's assignment_generation when it was given"),
  through: z.string().optional().describe('The follow-up that was given this verdict, if it was not the task itself'),
});
export type Review = z.infer<typeof reviewSchema>;

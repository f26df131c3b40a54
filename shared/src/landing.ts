// A landing is a task that puts another task's accepted work on a branch, or in a pull request.
import { z } from 'zod';
import { branchSchema, objectIdSchema } from './git-names.js';
import { positiveDurationText, strictObject } from './validation.js';

const choices = {
  onto: branchSchema.optional().describe("The branch. By default the work's `workspace.ref`, else the default branch"),
  pull_request: z.boolean().optional().describe('Open a pull request against that branch, and do not land'),
  fix: z.boolean().optional().describe('On a conflict or a failed check, give the work back to its agent'),
  force: z
    .boolean()
    .optional()
    .describe(
      'Land in spite of a doubt, such as that there are no checks. A conflict or a failed check still stops it',
    ),
  local_changes: z.boolean().optional().describe('Also land the local changes that the work started from'),
};

export const landInputSchema = strictObject({
  ...choices,
  generation: z
    .int()
    .min(0)
    .optional()
    .describe("The task's assignment_generation as you saw it. If it has run again since, nothing lands"),
  note: z.string().max(4_096).optional().describe('For the verdict'),
  timeout: positiveDurationText
    .optional()
    .describe("For each attempt. By default the longer of the task's and an agent's"),
  requires: z.array(z.string().min(1).max(200)).max(32).optional().describe("In place of the task's own"),
});
export type LandInput = z.infer<typeof landInputSchema>;

/** `spec.land`. Only the hub writes it, so no submission can make a landing. */
export const landSpecSchema = z.object({
  ...choices,
  task_id: z.string().describe('The task whose work it lands'),
  generation: z.int().describe('The attempt that made the work'),
  runner: z.string().describe("That attempt's runner, whose setup, checks and sandbox the landing uses"),
  sandbox: z.boolean().optional().describe('That attempt had a sandbox, so the checks must have one too'),
});
export type LandSpec = z.infer<typeof landSpecSchema>;

/** A commit that may reach the branch at any moment, for as long as the branch is at `parent`. */
export const pendingPushSchema = z.object({
  branch: branchSchema,
  commit: objectIdSchema,
  parent: objectIdSchema,
  tree: objectIdSchema.describe('It has passed the checks'),
});
export type PendingPush = z.infer<typeof pendingPushSchema>;

export const pushRecordSchema = z.object({
  push: pendingPushSchema.nullable().describe('Null once the remote has shown that the earlier one cannot arrive'),
});

export const landedPartSchema = z.object({
  source: z.int().min(0).describe('Its place in `sources`, where 0 is the work to land'),
  commit: objectIdSchema.describe('With which it landed, on some branch'),
  builds_on: z.array(z.int()).describe('The other sources whose work went into it'),
  local_changes: z.boolean().optional().describe('Its local changes landed with it'),
});
export type LandedSource = z.infer<typeof landedPartSchema>;

/** `result.landing` of a landing. */
export const landingResultSchema = z.object({
  branch: z.string().max(256).describe('The branch that it was for'),
  commit: objectIdSchema.nullable().describe('The commit there that has the work. Null unless the work has landed'),
});

export const landedSchema = z.object({
  landing_id: z.string(),
  branch: z.string(),
  commit: z.string(),
  at: z.string().meta({ format: 'date-time' }),
});
export type Landed = z.infer<typeof landedSchema>;

const pushedWorkSchema = z.object({
  task_id: z.string(),
  generation: z.int(),
  base_commit: objectIdSchema,
  commit: objectIdSchema.describe("The work's own commit, as in its checkpoint"),
  local: z.object({ commit: objectIdSchema, sent: objectIdSchema }).optional().describe('As in its checkpoint'),
  pull_request: z.string().optional(),
});
export type PushedWork = z.infer<typeof pushedWorkSchema>;

/** What a commit or a pull request says of a task's thread. */
export const storySchema = z.object({
  thread_id: z
    .string()
    .describe("The thread's first task. A landing's commit also tells of the chain that it builds on"),
  steps: z
    .array(
      z.object({
        task_id: z.string(),
        name: z.string().nullable(),
        ask: z.string().describe('The start of its prompt, or its command'),
        answer: z.string().describe("The start of an agent's answer. Empty for a command, and for a task that is open"),
        is_command: z.boolean(),
      }),
    )
    .describe('Oldest first, up to the task itself or the one that is landed. The middle ones have no ask or answer'),
  cost_usd: z.number().nullable().describe('Of all of them, when this was read. Null when unknown'),
  cost_complete: z.boolean(),
  sources: z.array(z.string()).optional().describe('The tasks outside the thread that it builds on, oldest first'),
  pushed: z
    .array(pushedWorkSchema)
    .optional()
    .describe('The latest work of those and of the steps that was pushed to its named branch, oldest first'),
  later_steps: z.array(z.string()).optional().describe('For a landing: the tasks that follow the work'),
});
export type Story = z.infer<typeof storySchema>;

// A retry of several tasks: how they are chosen, and what the answer says.
import { z } from 'zod';
import { LIMITS } from './limits.js';
import { ENDED_STATUSES, type TaskStatus } from './statuses.js';

export const RETRIABLE_STATUSES: readonly TaskStatus[] = ENDED_STATUSES.filter((status) => status !== 'completed');

export const dependentsOption = z
  .boolean()
  .optional()
  .describe('Also retry, with their own limits, the tasks that were cancelled because they depend on it');

export const chosenIdsSchema = z
  .array(z.string().max(64))
  .min(1)
  .max(LIMITS.pageItems)
  .optional()
  .describe('These tasks, in place of filters');

export const retryOutcomeSchema = z.object({
  retried: z.int().describe('How many tasks were queued, dependents included'),
  refused: z.int().optional().describe('How many could not be'),
  refusals: z
    .array(z.string())
    .optional()
    .describe('Why not, for the first 20: a budget is spent, or a task that they need has failed or is gone'),
  refused_ids: z.array(z.string()).optional().describe('The first 1,000 of them, to give as `task_ids`'),
  passed_over: z.int().optional().describe('How many were left as they are because they have a verdict'),
  passed_over_ids: z.array(z.string()).optional().describe('The first 1,000 of those'),
  dependents_left: z
    .int()
    .optional()
    .describe('Without `dependents`: how many other tasks stay cancelled because they depend on those queued'),
});
export type RetryOutcome = z.infer<typeof retryOutcomeSchema>;

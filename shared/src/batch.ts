import { z } from 'zod';
import { batchTaskSchema } from './batch-task.js';
import { batchCapSchema } from './budget.js';
import { LIMITS } from './limits.js';
import { outcomesSchema } from './outcomes.js';
import { usageSchema } from './result.js';
import { retryOutcomeSchema } from './retry.js';
import { TASK_STATUSES } from './statuses.js';
import { timeSchema } from './task.js';
import { idempotencyKeySchema } from './task-spec.js';
import { positiveDurationText, strictObject } from './validation.js';

export const batchInputSchema = strictObject({
  name: z.string().min(1).max(256).optional(),
  defaults: batchTaskSchema.optional(),
  max_concurrent: z.int().min(1).max(100_000).optional(),
  max_cost_usd: batchCapSchema.optional().describe('Once its tasks have cost this much together, the rest wait'),
  timeout: positiveDurationText.optional(),
  idempotency_key: idempotencyKeySchema.optional(),
  tasks: z.array(batchTaskSchema).min(1).max(LIMITS.batchTasks),
});
export type BatchInput = z.infer<typeof batchInputSchema>;

export const batchReceiptSchema = z.object({
  id: z.string(),
  task_ids: z.array(z.string()).describe('In the order submitted, with the cells of a matrix in the place of its task'),
});
export type BatchReceipt = z.infer<typeof batchReceiptSchema>;

export const countsSchema = z.record(z.enum(TASK_STATUSES), z.int());

export const batchSchema = z.object({
  id: z.string(),
  name: z.string().nullable(),
  status: z.enum(['running', 'ended']),
  timed_out: z.boolean(),
  max_concurrent: z.int().nullable(),
  max_cost_usd: z.number().nullable(),
  at_cap: z.boolean().describe('It needs a person: tasks wait because it has reached its max_cost_usd'),
  unpriced_runners: z.array(z.string()).optional().describe('Runners that reported no cost, and so escape the cap'),
  timeout: z.string().nullable(),
  submitted_by: z.string(),
  total: z.int(),
  counts: countsSchema,
  attention: z.int().describe('Its tasks that need a person'),
  usage: usageSchema,
  duration_ms: z.number().describe('From submission to the end, or to now'),
  run_time_ms: z.number().describe('All closed attempts together'),
  retries: z.int(),
  fallbacks: z.int(),
  early_terminations: z.int(),
  created_at: timeSchema,
  finished_at: timeSchema.nullable(),
  outcomes: outcomesSchema.optional().describe('What its money bought, with later follow-ups. Only from getBatch'),
  // Only in the answer to a retry, which generated clients know as a batch.
  ...retryOutcomeSchema.partial().shape,
});
export type Batch = z.infer<typeof batchSchema>;

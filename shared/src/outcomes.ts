// What the money bought: the work that has a verdict, and what it cost.
import { z } from 'zod';
import { timeSchema } from './task.js';

const figuresSchema = z.object({
  accepted: z.int().describe('Changes. A task and its follow-ups are one change'),
  landed: z.int().describe('Those of the accepted changes that a landing put on a branch'),
  rejected: z.int(),
  cost_usd: z.number().nullable().describe('Of all the work that has a verdict, the rejected too. Null when unknown'),
  cost_per_accepted_usd: z.number().nullable().describe('cost_usd over accepted. Null when unknown, or with none'),
  cost_complete: z.boolean().optional().describe("False when both lack some attempt's cost"),
});
export type OutcomeFigures = z.infer<typeof figuresSchema>;

const modelOutcomeSchema = z.object({
  runner: z.string().describe("Of each change's last step"),
  model: z.string().nullable().describe('Null if neither the task nor its runner named one'),
  ...figuresSchema.shape,
});
export type ModelOutcome = z.infer<typeof modelOutcomeSchema>;

export const outcomesSchema = z.object({
  by_model: z.array(modelOutcomeSchema).describe('For each runner and model, the costliest first'),
  omitted: z.int().describe('How many more there are, which only the total holds'),
  total: figuresSchema,
});
export type Outcomes = z.infer<typeof outcomesSchema>;

export const recentOutcomesSchema = outcomesSchema.extend({
  since: timeSchema.describe('Verdicts count from this time: 30 days ago, unless truncated'),
  truncated: z.boolean().describe('Those days hold too many verdicts, so only the latest count'),
});
export type RecentOutcomes = z.infer<typeof recentOutcomesSchema>;

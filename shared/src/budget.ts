// What people and sidecars say to the hub about money.
import { z } from 'zod';
import { usageSchema } from './result.js';
import { strictObject } from './validation.js';

const MOST_USD = 1e9;
const usd = z.number().min(0).max(MOST_USD);

export const batchCapSchema = z.number().positive().max(MOST_USD);

export const batchChangeSchema = strictObject({
  max_cost_usd: batchCapSchema.nullable().describe('Null lifts the cap'),
});
export type BatchChange = z.infer<typeof batchChangeSchema>;

export const monthlyLimitSchema = strictObject({ limit_usd: usd.nullable().describe('Null means no limit') });

export const costCorrectionSchema = strictObject({
  cost_usd: usd.describe('What the attempt really cost'),
  generation: z.int().min(1).optional().describe('The attempt. It may be left out if the task has had only one'),
  note: z.string().max(4_096).optional(),
});
export type CostCorrection = z.infer<typeof costCorrectionSchema>;

export const spendReportSchema = z.object({
  usage: usageSchema.partial().optional().describe("The attempt's total so far"),
});
export const spendAnswerSchema = z.object({ at_cap: z.boolean().describe('Its batch has reached its max_cost_usd') });

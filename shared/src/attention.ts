// Why a task needs a person, and the verdict that settles it.
import { z } from 'zod';
import { strictObject } from './validation.js';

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
});
export type Review = z.infer<typeof reviewSchema>;

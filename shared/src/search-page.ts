import { z } from 'zod';
import { SEARCH_LIMITS, snippetSchema } from './search.js';
import { taskSchema } from './task.js';
import { strictObject } from './validation.js';

export const searchQuerySchema = strictObject({
  q: z
    .string()
    .max(SEARCH_LIMITS.queryLength)
    .describe('Words, in any order and inflection. All must occur. No character is an operator'),
  repo: z.string().min(1).max(2_048).optional().describe("Only this repository's tasks"),
  limit: z
    .string()
    .regex(/^\d{1,15}$/, 'must be a whole number')
    .transform(Number)
    .pipe(z.number().min(1).max(SEARCH_LIMITS.pageItems))
    .default(20),
  cursor: z.string().max(128).optional(),
});

const searchHitSchema = taskSchema.extend({
  score: z.number().describe('From 0 to 1. It compares the hits of one search'),
  snippet: snippetSchema,
});
/** A task in brief. */
export type SearchHit = z.infer<typeof searchHitSchema>;

export const searchPageSchema = z.object({
  items: z.array(searchHitSchema).describe('Best first, and newest first among equals'),
  next_cursor: z.string().nullable(),
  indexing: z.boolean().describe('The index is behind, so some tasks may be missing'),
  capped: z.boolean().describe('So many tasks match that only the newest were ranked'),
});
export type SearchPage = z.infer<typeof searchPageSchema>;

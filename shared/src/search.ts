// Ranked search, and the earlier results that `recall` gives to an agent.
import { z } from 'zod';

export const SEARCH_LIMITS = {
  queryLength: 1_024,
  queryWords: 16,
  pageItems: 50,
  /** The newest matches that are ranked. As many again may come from matches in a name. */
  ranked: 500,
  recalled: 10,
} as const;

export const SEARCHED_FIELDS = ['answer', 'prompt', 'paths', 'name'] as const;
export type SearchedField = (typeof SEARCHED_FIELDS)[number];

export const snippetSchema = z.object({
  field: z.enum(SEARCHED_FIELDS).describe('A command counts as a prompt'),
  parts: z.array(z.object({ text: z.string(), match: z.boolean() })).describe('Plain text. Joined, they are one line'),
});
export type Snippet = z.infer<typeof snippetSchema>;

export const recallCountSchema = z
  .int()
  .min(0)
  .max(SEARCH_LIMITS.recalled)
  .describe('Give the runner this many of the most relevant accepted results from the same repository');

export const recalledSchema = z.object({
  task_id: z.string(),
  name: z.string().nullable(),
  score: z.number().describe("From 0 to 1: how much of the task's distinctive words it has"),
  prompt: z.string(),
  answer: z.string(),
  paths: z.array(z.string()).describe('Files that it changed'),
  truncated: z.boolean(),
});
export type Recalled = z.infer<typeof recalledSchema>;

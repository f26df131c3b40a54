// What a task's agent has asked, and what people have told it.
import { z } from 'zod';
import { formatBytes, LIMITS } from './limits.js';
import { fitsBytes, strictObject } from './validation.js';

/** A task's messages are numbered from 1, whatever their kind. */
export const messageIdSchema = z.int().min(1).max(1_000_000);

export const messageTextSchema = z
  .string()
  .refine((text) => text.trim() !== '', 'must not be empty')
  .refine((text) => fitsBytes(text, LIMITS.messageBytes), `is past the limit of ${formatBytes(LIMITS.messageBytes)}`);

export const messageInputSchema = strictObject({
  text: messageTextSchema,
  question_id: messageIdSchema
    .nullish()
    .describe(
      'The question that it answers; sent again, it then changes nothing. Null for a steer that must not become an answer',
    ),
});
export type MessageInput = z.infer<typeof messageInputSchema>;

export const taskMessageSchema = z.object({
  id: messageIdSchema,
  kind: z
    .enum(['question', 'answer', 'steer', 'no_answer'])
    .describe('A question is from the agent, an answer and a steer from a person. no_answer: the time for one was up'),
  text: z.string(),
  by: z.string().nullable().describe("The token's name, for an answer or a steer"),
  at: z.string().meta({ format: 'date-time' }),
  question_id: messageIdSchema.optional().describe('Of an answer and a no_answer'),
  delivery: z
    .enum(['pending', 'delivered', 'too_late'])
    .nullable()
    .describe('delivered: a checkpoint or the result holds it. too_late: the task ended first. Null for a question'),
});
export type TaskMessage = z.infer<typeof taskMessageSchema>;

export const allMessagesSchema = z.object({ items: z.array(taskMessageSchema) });

/** The last of the task's messages that the work has taken in. */
export const heardSchema = z.int().min(0).max(1_000_000);

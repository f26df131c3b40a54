import { z } from 'zod';
import { ROLES } from './roles.js';
import { timeSchema } from './task.js';
import { nameSchema } from './task-spec.js';
import { positiveDurationText, strictObject } from './validation.js';

export const tokenInputSchema = strictObject({
  name: nameSchema,
  role: z.enum(ROLES),
  agent: nameSchema.optional().describe("Binds a sidecar's token to one name"),
  expires_in: positiveDurationText
    .optional()
    .describe('A duration, at most 365 days. Without it, the token lasts as long as the one that makes it'),
}).refine(({ role, agent }) => agent === undefined || role === 'agent', {
  path: ['agent'],
  message: 'is for a token with the role "agent"',
});
export type TokenInput = z.infer<typeof tokenInputSchema>;

/** Who a token says its bearer is. */
export const identitySchema = z.object({
  name: z.string(),
  role: z.enum(ROLES),
  agent: z.string().nullable(),
  expires_at: timeSchema.nullable().describe('Null for a token that never expires'),
});
export type Identity = z.infer<typeof identitySchema>;

export const tokenSchema = identitySchema.extend({ id: z.string(), created_at: timeSchema, expired: z.boolean() });
export type Token = z.infer<typeof tokenSchema>;

export const createdTokenSchema = tokenSchema.extend({ token: z.string().describe('Shown this once') });
export type CreatedToken = z.infer<typeof createdTokenSchema>;

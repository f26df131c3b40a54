import { z } from 'zod';

/** One entry of a sandbox's `network`. */
export const hostRuleSchema = z.string().trim().min(1);
export type HostRule = z.output<typeof hostRuleSchema>;

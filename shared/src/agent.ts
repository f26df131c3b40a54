import { z } from 'zod';
import { timeSchema } from './task.js';

export const circuitSchema = z.object({
  state: z.enum(['closed', 'open', 'half_open']),
  retry_at: timeSchema.nullable(),
  reason: z.string().nullable().describe('The failure that opened it'),
});
export type Circuit = z.infer<typeof circuitSchema>;

export const healthSchema = z.object({
  successes: z.int(),
  failures: z.int(),
  failures_by_code: z.record(z.string(), z.int()),
  early_terminations: z.int(),
  mean_time_to_detect_ms: z.number().nullable().describe("From an attempt's start to its failure"),
  mean_time_to_recover_ms: z.number().nullable().describe('From a first failure to the next success'),
});
export type Health = z.infer<typeof healthSchema>;

export const agentRunnerSchema = z.object({
  name: z.string(),
  available: z.boolean(),
  reason: z.string().nullable(),
  sandbox: z.boolean().describe('Its sidecar says that every process of its attempts runs in a sandbox'),
  slots: z.int().nullable().describe("Null when only the sidecar's slots limit it"),
  running: z.int(),
  circuit: circuitSchema.nullable().describe('Null for a runner that has none'),
  health: healthSchema,
});
export type AgentRunner = z.infer<typeof agentRunnerSchema>;

export const agentSchema = z.object({
  name: z.string(),
  status: z.enum(['online', 'draining', 'offline']),
  reason: z.string().nullable().describe('Why a sidecar that is online takes no work'),
  drained: z.boolean().describe('An operator drained it; that holds across reconnects'),
  slots: z.int(),
  running: z.int(),
  tags: z.array(z.string()),
  allow_commands: z.boolean(),
  capabilities: z.array(z.string()).describe('What the sidecar can do beyond the first release'),
  version: z.string().nullable(),
  runners: z.array(agentRunnerSchema),
  health: healthSchema,
  connected_at: timeSchema,
  offline_since: timeSchema.nullable(),
});
export type Agent = z.infer<typeof agentSchema>;

import { z } from 'zod';

const tokenCount = z.number().min(0).max(1e15);
const durationMs = z.number().min(0).max(1e13);

export const usageSchema = z.object({
  input_tokens: tokenCount.describe('All input, the cached part included'),
  cached_input_tokens: tokenCount,
  output_tokens: tokenCount,
  cost_usd: z.number().min(0).max(1e9).nullable().describe('Null when unknown'),
  cost_complete: z.boolean().optional().describe('False when the cost is a partial sum'),
});
export type Usage = z.infer<typeof usageSchema>;

export const warningSchema = z.object({ code: z.string(), message: z.string() });
export type Warning = z.infer<typeof warningSchema>;

export const checkResultSchema = z.object({
  command: z.string(),
  passed: z.boolean(),
  exit_code: z.int().nullable(),
  output: z.string(),
});
export type CheckResult = z.infer<typeof checkResultSchema>;

export const resultSchema = z.object({
  output: z.string(),
  exit_code: z.int().nullable(),
  truncated: z.boolean(),
  data: z.unknown(),
  verification: z.object({ passed: z.boolean(), checks: z.array(checkResultSchema) }).nullable(),
  iterations: z.int().min(0).max(1_000),
  warnings: z.array(warningSchema),
  session_id: z.string().nullable(),
  base_commit: z.string().nullable(),
  branch: z.string().nullable(),
});
export type TaskResult = z.infer<typeof resultSchema>;

export const phaseSchema = z.object({
  name: z.string().max(64).describe('checkout, services, setup, run, verify or deliver'),
  duration_ms: durationMs,
  iteration: z.int().optional(),
});
export type Phase = z.infer<typeof phaseSchema>;

/** One command that an attempt ran. */
export const executionSchema = z.object({
  kind: z.string().max(64).describe('runner, check or setup'),
  tool: z.string().max(256).describe("The command's first word, without its folder"),
  summary: z.string().max(1_024).describe('The start of the command, with secrets scrubbed'),
  outcome: z.enum(['ok', 'empty', 'failed', 'timeout', 'stopped']).catch('failed'),
  runtime_ms: durationMs,
  exit_code: z.int().nullable(),
  output_len: z.number().min(0),
  model: z.string().max(256).optional(),
});
export type Execution = z.infer<typeof executionSchema>;

/** A failure as a sidecar reports it. The hub gives it its class. */
export const reportedFailureSchema = z.object({
  code: z.string().regex(/^[a-z][a-z0-9_]{0,63}$/),
  message: z.string(),
  from_preset: z.boolean().optional().describe("Read from an agent CLI's own error events"),
  retry_after_ms: durationMs.optional().describe('How long until the usage limit resets, if the provider said'),
  service: z.string().optional().describe('The service that did not start'),
  terminated_early: z.boolean().optional().describe('Stopped by early failure detection'),
});
export type ReportedFailure = z.infer<typeof reportedFailureSchema>;

export const ATTEMPT_OUTCOMES = ['completed', 'partial_pass', 'failed', 'cancelled', 'released'] as const;
export type AttemptOutcome = (typeof ATTEMPT_OUTCOMES)[number];

/** How an attempt ended: the body of a `task_result`. */
export const attemptReportSchema = z.object({
  outcome: z.enum(ATTEMPT_OUTCOMES),
  result: resultSchema.partial().nullish(),
  failure: reportedFailureSchema.nullish(),
  usage: usageSchema.partial().nullish(),
  executions: z.array(executionSchema).max(10_000).optional(),
  phases: z.array(phaseSchema).max(1_000).optional(),
  duration_ms: durationMs.optional(),
  last_seq: z.int().min(0).optional(),
});
export type AttemptReport = z.infer<typeof attemptReportSchema>;

import { z } from 'zod';
import { heardSchema, messageTextSchema } from './dialogue.js';
import { landingResultSchema } from './landing.js';
import { longList } from './validation.js';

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

/** The warnings which mean that the hub has only a part of an attempt's work. */
export const UNDELIVERED = ['work_not_saved', 'commits_too_large'];

const CHECK_VERDICTS = ['passed', 'failed', 'cannot_run', 'cut_off', 'not_run'] as const;
export type CheckVerdict = (typeof CHECK_VERDICTS)[number];

export const checkResultSchema = z.object({
  command: z.string().describe('For a guard: must_change, or protect and its globs'),
  passed: z.boolean(),
  exit_code: z.int().nullable(),
  output: z.string(),
  verdict: z
    .enum(CHECK_VERDICTS)
    .catch('failed')
    .optional()
    .describe('cannot_run: its program was not found. cut_off, not_run: the attempt was stopped during it, or before'),
  duration_ms: durationMs.optional(),
  guard: z.string().max(64).optional().describe('must_change or protect, for a check that Muster makes itself'),
});
export type CheckResult = z.infer<typeof checkResultSchema>;

const roundSchema = z.object({ iteration: z.int().min(0), checks: longList(checkResultSchema) });
export type Round = z.infer<typeof roundSchema>;

const verificationSchema = z.object({
  passed: z.boolean(),
  checks: longList(checkResultSchema).describe('Of the last round. Empty if only the baseline ran'),
  baseline: longList(checkResultSchema).optional().describe('Before the runner, with verify_first'),
  rounds: longList(roundSchema).optional().describe('Every round, the last included, with less of each output'),
});
export type Verification = z.infer<typeof verificationSchema>;

export const changesSchema = z.object({
  files: z.int().min(0),
  insertions: z.int().min(0),
  deletions: z.int().min(0),
  paths: z.array(z.string()).describe('The first 1,000, or 64 KiB. A file that was renamed has its new name'),
});
export type Changes = z.infer<typeof changesSchema>;

export const resultSchema = z.object({
  output: z.string(),
  exit_code: z.int().nullable(),
  truncated: z.boolean(),
  data: z.unknown(),
  verification: verificationSchema.nullable(),
  iterations: z.int().min(0).max(1_000),
  warnings: z.array(warningSchema),
  session_id: z.string().nullable(),
  base_commit: z.string().nullable(),
  branch: z.string().nullable(),
  changes: changesSchema.nullish().describe('What the patch holds. Null with no workspace'),
  own_changes: changesSchema.optional().describe("This task's part of that, if it started from other tasks' work"),
  pull_request: z.string().max(2_048).optional().describe('The address of its pull request'),
  landing: landingResultSchema.optional(),
});
export type TaskResult = z.infer<typeof resultSchema>;

/** What the task itself changed, without the work that it started from. */
export function ownChanges(result: Partial<TaskResult> | null | undefined): Changes | undefined {
  return result?.own_changes ?? result?.changes ?? undefined;
}

export const phaseSchema = z.object({
  name: z.string().max(64).describe('checkout, services, setup, baseline, run, verify, push or deliver'),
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
  executions: longList(executionSchema).max(10_000).optional(),
  phases: z.array(phaseSchema).max(1_000).optional(),
  duration_ms: durationMs.optional(),
  last_seq: z.int().min(0).optional(),
  question: messageTextSchema.optional().describe('With the outcome released: the task waits for an answer to this'),
  paused: z.boolean().optional().describe("With the outcome released: it stopped for its batch's max_cost_usd"),
  heard: heardSchema.optional().describe('The last message that the result has taken in'),
});
export type AttemptReport = z.infer<typeof attemptReportSchema>;

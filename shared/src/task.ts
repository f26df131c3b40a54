import { z } from 'zod';
import { reviewSchema } from './attention.js';
import { checkpointSchema } from './checkpoint.js';
import { landedSchema } from './landing.js';
import { ATTEMPT_OUTCOMES, phaseSchema, resultSchema, usageSchema } from './result.js';
import { TASK_STATUSES } from './statuses.js';
import { taskSpecSchema } from './task-spec.js';
import { assessmentSchema } from './tier.js';

export const timeSchema = z.string().meta({ format: 'date-time' });

export const failureSchema = z.object({
  code: z.string(),
  class: z.enum(['transient_infra', 'deterministic']),
  message: z.string(),
});
export type Failure = z.infer<typeof failureSchema>;

export const WAITING_REASONS = [
  'no_agent',
  'no_free_slot',
  'circuit_open',
  'backoff',
  'scheduled',
  'dependency',
  'concurrency',
  'budget',
  'paused',
  'question',
] as const;
export const waitingSchema = z.object({ reason: z.enum(WAITING_REASONS), message: z.string() });
export type Waiting = z.infer<typeof waitingSchema>;

/** Stands in for each value of `env` in a task as returned. */
export const HIDDEN_VALUE = '[hidden]';

export const taskSchema = z.object({
  id: z.string(),
  status: z.enum(TASK_STATUSES),
  assignment_generation: z.int(),
  retry_count: z.int(),
  agent: z.string().nullable().describe('Of the latest attempt'),
  agent_offline: z.literal(true).optional().describe('The task is assigned or running, and its sidecar is offline'),
  runner: z.string().nullable().describe('Of the latest attempt'),
  batch_id: z.string().nullable(),
  submitted_by: z.string(),
  spec: taskSpecSchema,
  assessment: assessmentSchema.optional().describe('For a task with the tier auto'),
  waiting: waitingSchema.nullable(),
  question: z.string().nullable().describe('What it has asked, while it waits for the answer'),
  question_id: z.int().optional(),
  question_expires_at: timeSchema.optional().describe('When it goes on without an answer'),
  messages: z.int().optional().describe('How many questions, answers and steers it has, if any'),
  result: resultSchema.nullable(),
  failure: failureSchema.nullable(),
  attention: z
    .array(z.string())
    .describe(
      'Why it needs a person: question, failed, dead_letter, partial_pass, dependency_failed, batch_timeout, or the code of a warning. Empty once it has a verdict',
    ),
  review: reviewSchema.nullable(),
  landing_id: z.string().optional().describe('The latest landing that was made for its result'),
  landed: landedSchema.optional().describe("Its work is on a branch, by its own landing or by a later step's"),
  fix_id: z.string().optional().describe('Of a landing with `fix`: the follow-up that it gave the work to'),
  usage: usageSchema,
  created_at: timeSchema,
  started_at: timeSchema.nullable().describe('When the first attempt started'),
  finished_at: timeSchema.nullable(),
});
export type Task = z.infer<typeof taskSchema>;

export const attemptSchema = z.object({
  generation: z.int(),
  agent: z.string(),
  runner: z.string(),
  sandbox: z.boolean().describe('Its runner had a sandbox when it was assigned'),
  outcome: z.enum(ATTEMPT_OUTCOMES).nullable().describe('Null while the attempt is open'),
  question_id: z.int().optional().describe('It was released because it asked this question'),
  paused: z.literal(true).optional().describe("It was released because of its batch's max_cost_usd"),
  escalated: z
    .literal(true)
    .optional()
    .describe('It ran out of time or iterations as simple, so the task went on as agentic'),
  reported_cost_usd: z.number().nullable().optional().describe('What its runner said, if an admin has corrected that'),
  stale: z.boolean().describe('Its result came too late to count'),
  phase: z.string().nullable().describe('What an open attempt is doing'),
  iteration: z.int(),
  failure: failureSchema.nullable(),
  result: resultSchema.nullable(),
  usage: usageSchema,
  phases: z.array(phaseSchema),
  checkpoint: checkpointSchema.optional().describe('Its latest'),
  assigned_at: timeSchema,
  started_at: timeSchema.nullable(),
  finished_at: timeSchema.nullable(),
});
export type Attempt = z.infer<typeof attemptSchema>;

/**
 * A task's events: `submitted`, `assigned`, `started`, `iteration_started`, `requeued`, `reconciled`,
 * `stale_result_discarded`, `asked`, `told`, `unanswered`, `reviewed`, `pushing`, `landed`, `cost_corrected`, and each ended status. The others have no `task_id`:
 * `agent_online`, `agent_offline`, `agent_updated`, `agent_removed`, `circuit_changed`, `queue_paused`, `queue_resumed`, `batch_ended`,
 * `budget_changed`,
 * `issue_opened`, `issue_resolved`.
 */
export const eventSchema = z.looseObject({
  id: z.int(),
  type: z.string(),
  at: timeSchema,
  task_id: z.string().optional(),
  generation: z.int().optional(),
  agent: z.string().optional(),
  runner: z.string().optional(),
  batch_id: z.string().optional(),
  reason: z.string().optional(),
  action: z.string().optional(),
  iteration: z.int().optional(),
  failure: failureSchema.optional(),
  retry_count: z.int().optional(),
  retry_budget_reset: z.boolean().optional(),
  verdict: z.string().optional(),
  by: z.string().optional(),
  note: z.string().optional(),
  branch: z.string().optional(),
  commit: z.string().optional(),
  message_id: z.int().optional(),
  usd: z.number().nullable().optional().describe('The corrected cost, or the new limit'),
});
export type HubEvent = z.infer<typeof eventSchema>;

export const artifactSchema = z.object({
  name: z.string(),
  generation: z.int(),
  size_bytes: z.int(),
  sha256: z.string(),
  created_at: timeSchema,
});
export type Artifact = z.infer<typeof artifactSchema>;

export const LOG_STREAMS = ['stdout', 'stderr', 'system'] as const;
export type LogStream = (typeof LOG_STREAMS)[number];

/** The data of a `log` event in a log's SSE form. `system` is Muster's own voice. */
export interface LogChunk {
  generation: number;
  stream: LogStream;
  text: string;
}

export interface Page<Item> {
  items: Item[];
  next_cursor: string | null;
}

import { z } from 'zod';
import { manifestSchema } from './checkpoint.js';
import { messageIdSchema, taskMessageSchema } from './dialogue.js';
import { objectIdSchema } from './git-names.js';
import { landedPartSchema, pendingPushSchema, storySchema } from './landing.js';
import { attemptReportSchema, reportedFailureSchema, resultSchema, usageSchema } from './result.js';
import { recalledSchema } from './search.js';
import { TASK_STATUSES } from './statuses.js';
import { LOG_STREAMS } from './task.js';
import { nameSchema, type TaskSpec, tagSchema } from './task-spec.js';
import { longList } from './validation.js';

export const PROTOCOL_VERSION = 1;
/** Either side drops a link that has been silent for this many heartbeat intervals. */
export const MISSED_HEARTBEATS = 3;
/** Names the agent on the HTTP requests that it makes for its attempts. */
export const AGENT_HEADER = 'muster-agent';

const attemptRef = {
  task_id: z.string().regex(/^[\w-]{1,64}$/),
  generation: z
    .int()
    .min(1)
    .max(2 ** 31 - 1),
};
export interface AttemptRef {
  task_id: string;
  generation: number;
}

const slots = z.int().min(0).max(100_000);
const reason = z.string().max(4_096);

export const runnerOfferSchema = z.object({
  name: nameSchema,
  slots: slots.optional(),
  available: z.boolean().optional(),
  reason: reason.nullish(),
  circuit: z.boolean().optional().describe('False for a runner that has no circuit breaker'),
  sandbox: z.boolean().optional().describe('Every process of its attempts runs in a sandbox'),
});
export type RunnerOffer = z.infer<typeof runnerOfferSchema>;

const runners = z.array(runnerOfferSchema).max(256);
const availability = {
  draining: z.boolean().optional(),
  blocked: reason.nullish().describe('Why the sidecar takes no work; null once it does again'),
};

function message<Type extends string, Shape extends z.ZodRawShape>(
  type: Type,
  shape: Shape,
): z.ZodObject<{ type: z.ZodLiteral<Type> } & Shape> {
  return z.object({ type: z.literal(type), ...shape }) as z.ZodObject<{ type: z.ZodLiteral<Type> } & Shape>;
}

/**
 * Codes: `invalid_message`, `unsupported_protocol`, `name_in_use`, `forbidden`, `unauthorized`, `store_unavailable`,
 * `fleet_too_large`.
 */
const error = message('error', { code: z.string(), message: z.string() });

export const reportEntrySchema = z
  .object({ ...attemptRef, state: z.enum(['running', 'finished', 'lost']), result: attemptReportSchema.optional() })
  .refine((entry) => entry.state !== 'finished' || entry.result, { path: ['result'], message: 'is required' });
export type ReportEntry = z.infer<typeof reportEntrySchema>;

export const SIDECAR_MESSAGES = {
  hello: message('hello', {
    protocol: z.int(),
    name: nameSchema,
    instance_id: z.string().min(1).max(128),
    slots,
    runners,
    tags: z.array(tagSchema).max(256).optional().describe('With os:… and arch:…; the hub adds agent:NAME'),
    allow_commands: z.boolean().optional(),
    capabilities: z
      .array(z.string().max(64))
      .max(256)
      .optional()
      .describe('What it can do beyond the first release. A task that needs one goes only to a sidecar that names it'),
    version: z.string().max(64).optional(),
    ...availability,
  }),
  state_report: message('state_report', { attempts: longList(reportEntrySchema), more: z.boolean().optional() }),
  wake_result: message('wake_result', {
    ...attemptRef,
    status: z.enum(['success', 'stale', 'failed']),
    failure: reportedFailureSchema.optional(),
  }),
  task_log: message('task_log', {
    ...attemptRef,
    seq: z.int().min(0).describe('Rises within an attempt, from 1'),
    stream: z.enum(LOG_STREAMS).catch('stdout'),
    text: z.string(),
  }),
  task_progress: message('task_progress', {
    ...attemptRef,
    phase: z.string().max(64).optional(),
    iteration: z.int().min(0).max(1_000).optional(),
    usage: usageSchema.partial().optional().describe("The attempt's total so far"),
  }),
  task_result: message('task_result', { ...attemptRef, ...attemptReportSchema.shape }),
  agent_update: message('agent_update', { slots: slots.optional(), runners: runners.optional(), ...availability }),
  error,
};

export const RECONCILE_ACTIONS = ['accepted', 'continue', 'requeued', 'abort'] as const;
export type ReconcileAction = (typeof RECONCILE_ACTIONS)[number];

/** The hub has validated it, and a newer hub may have added fields. */
const assignedSpec = z.looseObject({}) as unknown as z.ZodType<TaskSpec>;

export const HUB_MESSAGES = {
  welcome: message('welcome', { protocol: z.int(), heartbeat_interval_ms: z.number().positive() }),
  state_report_ack: message('state_report_ack', {
    decisions: z.array(z.object({ ...attemptRef, action: z.enum(RECONCILE_ACTIONS) })),
  }),
  task_assign: message('task_assign', {
    ...attemptRef,
    runner: z.string(),
    timeout_ms: z.number().positive(),
    task: assignedSpec.describe('The spec, with `env`, and without `model` when the runner is a fallback'),
    spent_usd: z.number().optional().describe('What earlier attempts cost'),
    has_context: z.boolean().optional().describe('There are dependencies or earlier work to fetch'),
    checkpoints: z.boolean().optional().describe('The hub takes checkpoints. Said only to a sidecar that makes them'),
    batch_has_cap: z
      .boolean()
      .optional()
      .describe('Present for a task of a batch, which asks before each further iteration. A cap may be set later'),
    last_message: messageIdSchema.optional().describe('The task has messages to fetch, up to this one'),
  }),
  task_told: message('task_told', { ...attemptRef, last_message: messageIdSchema }),
  task_cancel: message('task_cancel', { ...attemptRef, reason: z.string() }),
  result_ack: message('result_ack', { ...attemptRef, accepted: z.boolean() }),
  log_ack: message('log_ack', { ...attemptRef, seq: z.int().describe('All up to this one are stored') }),
  error,
};

export type SidecarMessage<Type extends keyof typeof SIDECAR_MESSAGES = keyof typeof SIDECAR_MESSAGES> = z.infer<
  (typeof SIDECAR_MESSAGES)[Type]
>;
export type HubMessage<Type extends keyof typeof HUB_MESSAGES = keyof typeof HUB_MESSAGES> = z.infer<
  (typeof HUB_MESSAGES)[Type]
>;

/** One piece of earlier work that an attempt starts from. */
const sourceSchema = z.object({
  task_id: z.string(),
  name: z.string().nullable(),
  generation: z.int(),
  base_commit: z.string().nullable(),
  has_patch: z.boolean(),
  checkpoint: manifestSchema.nullable().describe('Null for the work of a sidecar that makes none'),
});
export type Source = z.infer<typeof sourceSchema>;

/** What an attempt builds on. It travels over HTTP, since it may outgrow a frame. */
export const attemptContextSchema = z.object({
  dependencies: z.array(
    z.object({
      id: z.string(),
      name: z.string().nullable(),
      status: z.enum(TASK_STATUSES),
      result: resultSchema.nullable(),
    }),
  ),
  previous: z
    .object({
      kind: z.enum(['interrupted', 'follow_up']),
      task_id: z.string(),
      generation: z.int(),
      agent: z.string(),
      runner: z.string(),
      reason: z.string().nullable().describe('The failure code, released, partial_pass, question, budget or escalated'),
      prompt: z.string(),
      output: z.string(),
      base_commit: z.string().nullable(),
      session_id: z.string().nullable(),
      has_patch: z.boolean(),
    })
    .nullable(),
  followed: z
    .object({ prompt: z.string(), output: z.string(), messages: z.array(taskMessageSchema).optional() })
    .nullable()
    .describe('For a follow-up, the earlier prompt and answer, also when `previous` is an interrupted attempt'),
  sources: z
    .array(sourceSchema)
    .optional()
    .describe('All the work to merge and start from. If there is a `previous`, it is the first'),
  onto_ref: z.boolean().optional().describe('Merge that work onto the present tip of `workspace.ref`'),
  recalled: z.array(recalledSchema).optional().describe("For the task's `recall`, best first. Fixed for the attempt"),
  story: storySchema.optional().describe('For a landing, and for a follow-up that pushes'),
  own_commits: z
    .array(objectIdSchema)
    .optional()
    .describe('For a task that pushes: the work of its latest earlier attempts'),
  pending_push: pendingPushSchema.optional().describe('What an earlier attempt of this landing may have pushed'),
  landed: z
    .array(landedPartSchema)
    .optional()
    .describe("Which of a landing's `sources` have landed before, nearest first"),
});
export type AttemptContext = z.infer<typeof attemptContextSchema>;

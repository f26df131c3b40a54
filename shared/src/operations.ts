import { z } from 'zod';
import { agentSchema, circuitSchema } from './agent.js';
import { countsSchema } from './batch.js';
import { recentOutcomesSchema } from './outcomes.js';
import { taskSchema, timeSchema } from './task.js';
import { strictObject } from './validation.js';

export const runtimeEventSchema = z.object({
  id: z.int(),
  at: timeSchema,
  source: z.literal('worker'),
  endpoint: z.string(),
  runtime_ms: z.number(),
  status_code: z.int(),
  idea_id: z.string(),
  metadata: z.object({
    task_id: z.string(),
    task_type: z.string().nullable(),
    model: z.string().nullable(),
    returncode: z.int().nullable(),
    output_len: z.number(),
    generation: z.int(),
    agent: z.string(),
  }),
});
export type RuntimeEvent = z.infer<typeof runtimeEventSchema>;

const frictionStatus = z.enum(['open', 'resolved']);

export const frictionInputSchema = strictObject({
  stage: z.string().min(1).max(128),
  block_type: z.string().min(1).max(128),
  energy_loss_estimate: z.number().min(0).optional(),
  status: frictionStatus.optional(),
  task_id: z.uuid().optional(),
  notes: z.string().max(4_096).optional(),
});
export type FrictionInput = z.infer<typeof frictionInputSchema>;

export const frictionEventSchema = z.object({
  id: z.int(),
  at: timeSchema,
  stage: z.string(),
  block_type: z.string(),
  energy_loss_estimate: z.number(),
  status: frictionStatus,
  resolved_at: timeSchema.nullable(),
  task_id: z.string().nullable(),
  notes: z.string(),
});
export type FrictionEvent = z.infer<typeof frictionEventSchema>;

export const ISSUE_CONDITIONS = [
  'expensive_failed_task',
  'unroutable_task',
  'dead_letter',
  'circuit_open',
  'agent_offline',
  'budget_soft_limit',
  'budget_hard_limit',
  'batch_at_cap',
  'batch_cost_unknown',
  'schedule_failing',
  'schedule_stopped',
] as const;

/**
 * `details` by condition: `expensive_failed_task` has `wasted_seconds`, `wasted_usd` and `top_tasks`;
 * `unroutable_task` and `dead_letter` have `count`; `circuit_open` has `agent`, `runner` and `retry_at`;
 * `agent_offline` has `agent` and `task_ids`; the budget's have `consumed_usd` and `limit_usd`, and a batch's
 * those and `batch_id`; a schedule's have `schedule` and `schedule_id`.
 */
export const issueSchema = z.object({
  condition: z.enum(ISSUE_CONDITIONS),
  severity: z.enum(['warning', 'critical']),
  message: z.string(),
  suggested_action: z.string(),
  details: z.record(z.string(), z.unknown()),
  opened_at: timeSchema,
});
export type Issue = z.infer<typeof issueSchema>;

const costComplete = z
  .boolean()
  .optional()
  .describe("False when some attempt's cost is unknown, or known only in part");

export const budgetSchema = z.object({
  period: z.string().describe('The UTC month, as 2030-01'),
  limit_usd: z.number().nullable(),
  consumed_usd: z.number(),
  cost_complete: costComplete,
  remaining_usd: z.number().nullable(),
  percent_consumed: z.number().nullable(),
  at_soft_limit: z.boolean(),
  at_hard_limit: z.boolean(),
  total_entries: z.int().describe('Attempts that reported a cost'),
  override: z
    .object({ by: z.string(), at: timeSchema, setting_usd: z.number().nullable() })
    .optional()
    .describe("limit_usd was set through the API, and overrides the hub's monthly_budget_usd, which is setting_usd"),
});
export type Budget = z.infer<typeof budgetSchema>;

export const activityPointSchema = z.object({
  at: timeSchema.describe('The start of the bucket'),
  started: z.int().describe('Attempts assigned'),
  completed: z.int().describe('Tasks that ended as completed or partial_pass'),
  failed: z.int().describe('Tasks that ended as failed or dead_letter'),
  mean_wait_ms: z.number().nullable().describe('From ready to assigned'),
  cost_usd: z.number().describe('useful_usd and wasted_usd together'),
  cost_complete: costComplete,
  useful_usd: z.number().describe('Spent in this bucket on work that stands, or is still running'),
  wasted_seconds: z.number(),
  wasted_usd: z.number().describe('Spent in this bucket on work that failed, or was lost, cancelled or rejected'),
});
export type ActivityPoint = z.infer<typeof activityPointSchema>;

const attentionSchema = z.object({
  total: z.int().describe('The other counts together'),
  tasks: z.int(),
  batches_at_cap: z.int(),
  unavailable_runners: z.int(),
  open_circuits: z.int().describe('Open or half open'),
  offline_agents: z.int().describe('Less those that were drained and hold no task'),
});

export const dashboardSchema = z.object({
  now: timeSchema,
  version: z.string(),
  paused: z.boolean(),
  counts: countsSchema,
  attention: attentionSchema.describe('What needs a person'),
  open_dead_letters: z.int().describe('The dead letters that have no verdict'),
  agents: z.array(agentSchema),
  issues: z.array(issueSchema),
  budget: budgetSchema,
  open_circuits: z.array(circuitSchema.extend({ agent: z.string(), runner: z.string() })),
  oldest_waiting: taskSchema.nullable().describe('Of the queued tasks that no time or dependency holds back'),
  oldest_waiting_since: timeSchema.nullable().describe('When that task became ready to run'),
  recent: z.object({ bucket_ms: z.int(), points: z.array(activityPointSchema) }),
  outcomes: recentOutcomesSchema.describe('What the money bought, whatever the window'),
});
export type Dashboard = z.infer<typeof dashboardSchema>;

export const deadLetterGroupSchema = z.object({
  failure_code: z.string(),
  count: z.int(),
  message: z.string().describe("The newest task's"),
});
export type DeadLetterGroup = z.infer<typeof deadLetterGroupSchema>;

import { z } from 'zod';
import { batchInputSchema } from './batch.js';
import { isTaskId } from './batch-plan.js';
import { ROLES } from './roles.js';
import { TASK_STATUSES } from './statuses.js';
import { timeSchema } from './task.js';
import { nameSchema, taskInputSchema } from './task-spec.js';
import { strictObject } from './validation.js';

/** Each task that a schedule submits has this label, with the schedule's name. */
export const SCHEDULE_LABEL = 'schedule';

export const SCHEDULE_LIMITS = {
  schedules: 200,
  /** The task or the batch, as JSON. */
  templateBytes: 1024 * 1024,
  runsKept: 100,
  missedCounted: 1_000,
} as const;

const templateShape = {
  task: taskInputSchema.optional().describe('What each run submits. Give this or `batch`'),
  batch: batchInputSchema.optional(),
};

export const scheduleInputSchema = strictObject({
  name: nameSchema.refine((name) => !isTaskId(name), 'must not have the form of an id'),
  cron: z.string().min(1).max(256).describe('Five fields, or six with the seconds first'),
  timezone: z.string().min(1).max(64).optional().describe('An IANA name such as Europe/Berlin. UTC by default'),
  overlap: z.boolean().optional().describe('Start a run even while the last is unfinished'),
  ...templateShape,
});
export type ScheduleInput = z.infer<typeof scheduleInputSchema>;
export type ScheduleTemplate = Pick<ScheduleInput, 'task' | 'batch'>;

/** A `task` or a `batch` replaces the stored one whole. */
export const scheduleChangeSchema = scheduleInputSchema.partial();
export type ScheduleChange = z.infer<typeof scheduleChangeSchema>;

export const scheduleRunSchema = z.object({
  number: z.int().describe('Counts from 1'),
  at: timeSchema,
  due_at: timeSchema.nullable().describe('Null for a run that someone asked for'),
  missed: z.int().describe('The later due times that had passed by `at`. This run stands for them too'),
  missed_complete: z.boolean().describe('False if there were more than the hub counts'),
  outcome: z.enum(['ran', 'skipped', 'refused']),
  reason: z.string().nullable().describe('Why it was skipped or refused'),
  task_id: z.string().nullable(),
  batch_id: z.string().nullable(),
  status: z
    .enum(TASK_STATUSES)
    .nullable()
    .describe('As it is now. A batch is running, completed or failed. Null if nothing ran, or it has been removed'),
});
export type ScheduleRun = z.infer<typeof scheduleRunSchema>;

export const scheduleSummarySchema = z.object({
  id: z.string(),
  name: z.string(),
  cron: z.string(),
  timezone: z.string(),
  overlap: z.boolean(),
  status: z.enum(['active', 'paused', 'stopped']),
  reason: z.string().nullable().describe('Why it has stopped'),
  title: z.string().describe('What it submits, in one line'),
  owner: z.object({ name: z.string(), role: z.enum(ROLES) }).describe('The token that its runs are submitted as'),
  next_times: z.array(timeSchema).describe('Empty unless it is active'),
  last_runs: z.array(scheduleRunSchema).describe('Newest first'),
  created_at: timeSchema,
});
export type ScheduleSummary = z.infer<typeof scheduleSummarySchema>;

export const scheduleSchema = scheduleSummarySchema.extend(templateShape);
export type Schedule = z.infer<typeof scheduleSchema>;

import { z } from 'zod';
import { LIMITS } from './limits.js';
import { TASK_STATUSES } from './statuses.js';
import { timeText } from './time.js';
import { durationText, strictObject } from './validation.js';

const MOST_REPEATS = 16;

const flag = z.enum(['true', 'false']).transform((text) => text === 'true');
const wholeNumber = z
  .string()
  .regex(/^\d{1,15}$/, 'must be a whole number')
  .transform(Number);

function repeatable<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z.preprocess((value) => (Array.isArray(value) ? value : [value]), z.array(item).max(MOST_REPEATS));
}

function splitAtCommas(value: unknown): unknown[] {
  // One past the limit is enough to be refused.
  const given = (Array.isArray(value) ? value : [value]).slice(0, MOST_REPEATS + 1);
  return given.flatMap((each) => (typeof each === 'string' ? each.split(',', MOST_REPEATS + 1) : [each]));
}

/** A query string turns the `+` of a time's offset into a space. */
function restorePlus(value: unknown): unknown {
  return typeof value === 'string' ? value.replace(/ (?=\d\d:\d\d$)(?<=:\d\d(\.\d+)? )/, '+') : value;
}

const pageShape = {
  limit: wholeNumber.pipe(z.number().min(1).max(LIMITS.pageItems)).default(50),
  cursor: z
    .string()
    .regex(/^[\w.@-]{1,128}$/, 'must be the next_cursor of an earlier page')
    .optional(),
};
export const pageQuerySchema = strictObject(pageShape);
export type PageQuery = z.infer<typeof pageQuerySchema>;

const filterShape = {
  status: z
    .preprocess(splitAtCommas, z.array(z.enum(TASK_STATUSES)).max(MOST_REPEATS))
    .optional()
    .describe('One status, or several with commas'),
  runner: z.string().max(128).optional(),
  agent: z.string().max(128).optional(),
  batch_id: z.string().max(64).optional(),
  failure_code: z.string().max(64).optional(),
  label: repeatable(z.string().regex(/^[^:]+:/, 'must be written as name:value'))
    .optional()
    .describe('name:value; when repeated, all must match'),
  q: z.string().max(256).optional().describe('Text in the name, prompt or command, in any case'),
  name: z.string().max(256).optional().describe('The whole name, as it was written'),
  id: z
    .string()
    .regex(/^[0-9a-fA-F-]{1,36}$/, 'must be a part of a task id')
    .optional()
    .describe('A part of the id'),
  // A filter may also come in a JSON body.
  attention: z
    .preprocess((value) => (typeof value === 'boolean' ? String(value) : value), flag)
    .optional()
    .describe('Whether it needs a person'),
};
export const taskFilterSchema = strictObject(filterShape);
export type TaskFilter = z.infer<typeof taskFilterSchema>;

const brief = flag.optional().describe('Shortens the prompt and the output, and leaves out input, data and checks');

export const taskListQuerySchema = strictObject({
  ...filterShape,
  ...pageShape,
  brief,
  with_follow_ups: flag.optional().describe("With `batch_id`: also the follow-ups of the batch's tasks"),
});

export const reviewQuerySchema = strictObject({ ...filterShape, ...pageShape });

export const threadQuerySchema = strictObject({ ...pageShape, brief });

export const waitQuerySchema = strictObject({
  wait: durationText.optional().describe('Answer as soon as it ends, or after this long (60s at most)'),
});

export const generationQuerySchema = strictObject({ generation: wholeNumber.optional() });

export const logQuerySchema = strictObject({
  generation: wholeNumber.optional(),
  follow: flag.optional(),
  tail_bytes: wholeNumber.optional().describe('Start about this far before the end'),
});

export const telemetryQuerySchema = strictObject({
  ...pageShape,
  task_id: z.string().max(64).optional(),
  since: z.preprocess(restorePlus, timeText).optional(),
});
export type TelemetryQuery = z.infer<typeof telemetryQuerySchema>;

export const dashboardQuerySchema = strictObject({
  window: durationText.default('1h').describe('How far back `recent` goes, 30 days at most'),
});

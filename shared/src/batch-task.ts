// A task as a batch holds it, before `expandBatch` has made plain tasks of it.
import { z } from 'zod';
import { LIMITS } from './limits.js';
import { BATCH_TASK_HINTS } from './task-hints.js';
import { taskInputSchema } from './task-spec.js';
import { longList, orElse, strictObject } from './validation.js';

const MOST_KEYS = 16;
const KEY = /^(?!__proto__$)[A-Za-z_][\w-]{0,63}$/;

function checkKeys(raw: unknown, context: z.RefinementCtx): unknown {
  const keys = typeof raw === 'object' && raw !== null && !Array.isArray(raw) ? Object.keys(raw) : [];
  const refuse = (message: string): void => context.addIssue({ code: 'custom', message });
  const malformed = keys.find((key) => !KEY.test(key))?.slice(0, 64);
  if (keys.length > MOST_KEYS) refuse(`is past the limit of ${MOST_KEYS} keys`);
  else if (malformed !== undefined)
    refuse(`${JSON.stringify(malformed)} cannot be a key; use up to 64 letters, digits, "_" and "-", a letter first`);
  return raw;
}

const valueSchema = z.union([z.string(), z.number(), z.boolean()], {
  error: 'must be text, a number, true or false. A matrix has no "include" or "exclude"; write several tasks instead',
});

const matrixSchema = z
  .preprocess(checkKeys, z.record(z.string(), longList(valueSchema).min(1).max(LIMITS.batchTasks)))
  .describe('Only in a batch. One task for each combination. The keys runner, model, repo and ref set those fields');
export type Matrix = z.infer<typeof matrixSchema>;

const template = z.string().regex(/\$\{\{ *matrix\./, { abort: true });
const { shape } = taskInputSchema;
const { shape: ofWorkspace } = shape.workspace.unwrap();

/** Their own rules would refuse a placeholder. Each cell is held to those rules once it has its values. */
const OPEN_TO_TEMPLATES = {
  runner: orElse(shape.runner, template),
  tier: orElse(shape.tier, template),
  timeout: orElse(shape.timeout, template),
  priority: orElse(shape.priority, template),
  max_iterations: orElse(shape.max_iterations, template),
  max_cost_usd: orElse(shape.max_cost_usd, template),
  workspace: strictObject({
    ...ofWorkspace,
    repo: ofWorkspace.repo.optional(),
    branch: orElse(ofWorkspace.branch, template),
  }).optional(),
};
export const LOOSE_FIELDS = Object.keys(OPEN_TO_TEMPLATES) as (keyof typeof OPEN_TO_TEMPLATES)[];

export const batchTaskSchema = strictObject(
  { ...shape, ...OPEN_TO_TEMPLATES, matrix: matrixSchema.optional() },
  BATCH_TASK_HINTS,
);
export type BatchTask = z.infer<typeof batchTaskSchema>;

import { z } from 'zod';
import { branchSchema, objectIdSchema } from './git-names.js';
import { landSpecSchema } from './landing.js';
import { formatBytes, LIMITS } from './limits.js';
import { recallCountSchema } from './search.js';
import { TASK_HINTS } from './task-hints.js';
import { TIERS } from './tier.js';
import { timeText } from './time.js';
import {
  durationText,
  fitsBytes,
  longList,
  nestsDeeperThan,
  positiveDurationText,
  strictObject,
} from './validation.js';

/** The name of an agent, a runner or a service. */
export const nameSchema = z
  .string()
  .regex(
    /^[A-Za-z0-9_][\w.@-]{0,127}$/,
    'must be 1 to 128 letters, digits or "_.@-", and not begin with ".", "@" or "-"',
  );

export const tagSchema = z.string().min(1).max(200);

const processText = z
  .string()
  .refine((text) => !text.includes('\0'), 'must not hold a NUL character')
  .refine((text) => fitsBytes(text, LIMITS.argumentBytes), `is past the limit of ${LIMITS.argumentBytes} bytes`);

const notAnOption = processText.min(1).refine((text) => !text.startsWith('-'), 'must not begin with "-"');

export const commandSchema = z.union(
  [
    processText.refine((text) => text.trim() !== '', 'must not be empty'),
    longList(processText)
      .min(1)
      .max(10_000)
      .refine(([program]) => program !== '', 'must begin with a program'),
  ],
  { error: 'must be text for sh -c, or a list of arguments; in YAML, put true, false and numbers in quotes' },
);
export type Command = z.infer<typeof commandSchema>;

export const commandListSchema = z.array(commandSchema).max(64);

export const globListSchema = z.array(processText.min(1).max(1_024)).max(64);

/** Why `path` cannot be a place in the checkout, or in the home folder. */
function cachePathFault(path: string): string | undefined {
  const names = path.replace(/^~\//, '').split('/');
  if (/^[/~]/.test(names.join('/')) || names.includes('..'))
    return 'must lie in the checkout or under "~/": no leading "/", no ".."';
  if (names.every((name) => name === '' || name === '.')) return 'must name something inside that folder';
  if (path.includes('\\')) return 'must have "/" between its folders, and no "\\"';
  return names.includes('.git') ? 'must not be in ".git"' : undefined;
}

function savedPathFault(path: string): string | undefined {
  // To a shell, `.*` also means `..` and `.git`.
  const isTooWild = /\*\*|^!|[?{}]|(?:^|\/)\.[^/]*\*/.test(path);
  if (!isTooWild) return undefined;
  return 'may have no wildcard but "*", as in "packages/*/node_modules", and none in a name that begins with "."';
}

function keyFileFault(glob: string): string | undefined {
  if (glob.startsWith('~/')) return 'must be a file of the checkout';
  return glob.startsWith('!') ? 'must not begin with "!"' : undefined;
}

const cachePath = (ownFault: (path: string) => string | undefined): z.ZodString =>
  processText
    .min(1)
    .max(1_024)
    .check(({ value, issues }) => {
      const message = value && (cachePathFault(value) ?? ownFault(value));
      if (message) issues.push({ code: 'custom', message, input: value });
    });

const stepCacheSchema = strictObject({
  paths: z
    .array(cachePath(savedPathFault))
    .min(1)
    .max(64)
    .describe('What the step makes: in the checkout, or under ~/ in a sandbox. A name may hold *'),
  key: z.array(cachePath(keyFileFault)).max(64).describe('Globs of the files whose content decides what it makes'),
});
export type StepCache = z.infer<typeof stepCacheSchema>;

const setupStepSchema = z.union(
  [...commandSchema.options, strictObject({ run: commandSchema, cache: stepCacheSchema.optional() })],
  {
    error:
      'must be text for sh -c, a list of arguments or {run, cache}; in YAML, put true, false and numbers in quotes',
  },
);
export type SetupStep = z.infer<typeof setupStepSchema>;

export const setupListSchema = z.array(setupStepSchema).max(64);

export const POLICY_NAMES = ['default', 'fast_fail', 'patient', 'off'] as const;
export const policySchema = z.union(
  [
    z.enum(POLICY_NAMES),
    strictObject({
      first_output_timeout: positiveDurationText.nullable().optional(),
      silence_timeout: positiveDurationText.nullable().optional(),
      kill_on_error: z.boolean().optional(),
      expect_output: z.boolean().optional(),
    }),
  ],
  { error: `must be one of ${POLICY_NAMES.join(', ')}, or an object that overrides some of their keys` },
);
export type PolicyInput = z.infer<typeof policySchema>;

function textMap(key: z.ZodString, value: z.ZodString, maxEntries: number): z.ZodType<Record<string, string>> {
  const checkKeys = (raw: unknown, context: z.RefinementCtx): unknown => {
    if (typeof raw !== 'object' || raw === null || Array.isArray(raw)) return raw;
    // zod would leave this key out without a word.
    if (Object.hasOwn(raw, '__proto__')) {
      context.addIssue({ code: 'custom', message: 'must not have the key "__proto__"' });
    }
    // Counted first, since zod checks every entry of a record, whatever it has found.
    if (Object.keys(raw).length > maxEntries) {
      context.addIssue({ code: 'custom', message: `is past the limit of ${maxEntries} entries` });
    }
    return raw;
  };
  return z.preprocess(checkKeys, z.record(key, value));
}

export const variableNameSchema = z.string().regex(/^[A-Za-z_]\w{0,255}$/, 'is not a valid variable name');
export const envSchema = textMap(variableNameSchema, processText, 256);

const labelKey = z.string().regex(/^[^:]{1,128}$/, 'a label name has 1 to 128 characters, and no ":"');

function whyTooLarge(value: unknown): string | undefined {
  if (nestsDeeperThan(value, LIMITS.jsonDepth)) return `is past the nesting limit of ${LIMITS.jsonDepth}`;
  const fits = fitsBytes(JSON.stringify(value) ?? '', LIMITS.inputBytes);
  return fits ? undefined : `is past the limit of ${formatBytes(LIMITS.inputBytes)}`;
}

function checkJsonBounds(value: unknown, context: z.RefinementCtx): unknown {
  const message = whyTooLarge(value);
  if (message) context.addIssue({ code: 'custom', message });
  return value;
}

const jsonValue = z.unknown().check(({ value, issues }) => {
  const message = whyTooLarge(value);
  if (message) issues.push({ code: 'custom', message, input: value });
});
// Measured first, since zod copies every entry of a record.
const jsonSchema = z.preprocess(checkJsonBounds, z.record(z.string(), z.unknown()));

export const sha256Schema = z.string().regex(/^[0-9a-f]{64}$/, 'must be a SHA-256 in hex');

const localChangesSchema = strictObject({
  bundle: sha256Schema.describe('As POST /api/local-changes answered'),
  base_commit: objectIdSchema.describe('The commit of the repository that the bundle builds on'),
  commit: objectIdSchema.describe('The commit in the bundle that holds all of the changes'),
  holds_work_of: z
    .string()
    .max(64)
    .optional()
    .describe('The followed task, if they have its work already. That is not merged again, and a new thread begins'),
});
export type LocalChanges = z.infer<typeof localChangesSchema>;

export const idempotencyKeySchema = z.string().min(1).max(255);

const taskFields = {
  command: commandSchema,
  prompt: z
    .string()
    .refine((text) => fitsBytes(text, LIMITS.promptBytes), `is past the limit of ${formatBytes(LIMITS.promptBytes)}`),
  input: jsonValue,
  runner: z.union([nameSchema, z.array(nameSchema).min(1).max(16)], { error: 'must be a name or a list of names' }),
  fallback: z.union([nameSchema, z.array(nameSchema).max(16)], { error: 'must be a name or a list of names' }),
  name: z.string().min(1).max(256),
  type: z.string().min(1).max(128),
  labels: textMap(labelKey, z.string().max(1_024), 64),
  model: notAnOption.max(256),
  tier: z.enum([...TIERS, 'auto']),
  timeout: positiveDurationText,
  policy: policySchema,
  priority: z.int().min(-100).max(100),
  requires: z.array(tagSchema).max(32),
  max_retries: z.int().min(0).max(100),
  retry_backoff: durationText,
  retry_exit_codes: z.union([z.literal('any'), z.array(z.int().min(1).max(255)).max(255)], {
    error: 'must be "any" or a list of exit codes',
  }),
  stuck_after: positiveDurationText,
  env: envSchema,
  cwd: processText.min(1),
  idempotency_key: idempotencyKeySchema,
  workspace: strictObject({
    repo: notAnOption.max(2_048),
    ref: notAnOption.max(256).optional(),
    push: z.boolean().optional(),
    branch: branchSchema.optional().describe('The branch to push to, which follow-ups add to. It turns `push` on'),
    pull_request: z.boolean().optional().describe('Open a pull request, and keep it up to date. It turns `push` on'),
    submodules: z.boolean().optional(),
    setup_changes: z.enum(['keep', 'drop']).optional(),
  }),
  setup: setupListSchema,
  verify: commandListSchema,
  verify_first: z.union([z.boolean(), z.literal('must_pass')], { error: 'must be true, false or "must_pass"' }),
  must_change: z.boolean(),
  protect: globListSchema,
  max_iterations: z.int().min(1).max(100),
  max_cost_usd: z.number().positive(),
  wait_for_answer: positiveDurationText,
  recall: recallCountSchema,
  output_schema: z.union([z.literal(true), jsonSchema], { error: 'must be a JSON Schema, or true' }),
  artifacts: globListSchema,
  follow_up_of: z.string().min(1).max(256),
  starts_from: z.array(z.string().min(1).max(256)).max(LIMITS.startsFrom),
  local_changes: localChangesSchema,
  catch_up: z.boolean(),
  delay: durationText,
  run_at: timeText,
  depends_on: longList(z.string().min(1).max(256)).max(LIMITS.dependencies),
  concurrency: strictObject({ key: z.string().min(1).max(256), limit: z.int().min(1).max(100_000).optional() }),
};

/** A task as submitted. `checkTask` holds the rules that span several fields. */
export const taskInputSchema = strictObject(taskFields, TASK_HINTS).partial();

export type TaskInput = z.infer<typeof taskInputSchema>;

const DEFAULTED = {
  runner: true,
  timeout: true,
  priority: true,
  max_retries: true,
  retry_backoff: true,
  retry_exit_codes: true,
  stuck_after: true,
} as const;

export const taskSpecSchema = taskInputSchema
  .required(DEFAULTED)
  .extend({ tier: z.enum(TIERS), land: landSpecSchema.optional().describe('The task is a landing') });

/** A submission with its defaults filled in. `depends_on`, `starts_from` and `follow_up_of` hold ids by now. */
export type TaskSpec = z.infer<typeof taskSpecSchema>;

/** What a retry may change. All but `fresh` replace the task's own field. */
export const retryOptionsSchema = strictObject({
  fresh: z.boolean().optional().describe('Start again, and not from the work of earlier attempts'),
  timeout: taskInputSchema.shape.timeout,
  max_iterations: taskInputSchema.shape.max_iterations,
  max_cost_usd: taskInputSchema.shape.max_cost_usd.describe('Over all attempts, the earlier ones included'),
});
export type RetryOptions = z.infer<typeof retryOptionsSchema>;

import { z } from 'zod';
import { parseDuration } from '../../../shared/src/duration.js';
import type { FailureCode } from '../../../shared/src/failures.js';
import { ACP_PRESET_NAMES, PRESET_NAMES } from '../../../shared/src/preset-names.js';
import { messageOf } from '../../../shared/src/problem.js';
import { DEFAULT_RUNNER } from '../../../shared/src/statuses.js';
import {
  commandListSchema,
  commandSchema,
  envSchema,
  nameSchema,
  policySchema,
  setupListSchema,
} from '../../../shared/src/task-spec.js';
import type { Tier } from '../../../shared/src/tier.js';
import { durationMs, durationText, strictObject } from '../../../shared/src/validation.js';
import type { RunnerFunction } from './runner-function.js';
import { type SandboxSettings, sandboxSchema } from './sandbox-settings.js';

export type PresetName = (typeof PRESET_NAMES)[number];
export type AcpPresetName = (typeof ACP_PRESET_NAMES)[number];

export const speaksAcp = (preset: string): preset is AcpPresetName => ACP_PRESET_NAMES.some((name) => name === preset);

export const slotsSchema = z.int().min(1).max(100_000);

const usdPerMillionTokens = z.number().min(0);
const rates = {
  input: usdPerMillionTokens,
  cached_input: usdPerMillionTokens.optional(),
  cache_write: usdPerMillionTokens.optional(),
  output: usdPerMillionTokens,
};
const pricesSchema = strictObject({ ...rates, models: z.record(z.string(), strictObject(rates)).optional() });
/** US dollars for a million tokens. `models` holds the rates of the models that differ. */
export type Prices = z.output<typeof pricesSchema>;

const patternSchema = z
  .string()
  .min(1)
  .transform((source, context) => {
    try {
      return new RegExp(source, 'i');
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error) });
      return z.NEVER;
    }
  });

const PATTERN_CODES = ['rate_limited', 'provider_error', 'auth_failed', 'model_unavailable'] as const;

export interface ErrorPattern {
  pattern: RegExp;
  code: FailureCode;
}

const errorPatternSchema = z.preprocess(
  (value: string | { pattern: string; code?: (typeof PATTERN_CODES)[number] }) =>
    typeof value === 'string' ? { pattern: value } : value,
  strictObject({ pattern: patternSchema, code: z.enum(PATTERN_CODES).default('provider_error') }),
);

export const PASSED_NAME = /^[A-Za-z_]\w*\*?$/;

const modelName = z.string().min(1).max(256);

const isFunction = (value: unknown): value is RunnerFunction => typeof value === 'function';

const runnerFields = strictObject({
  command: commandSchema.optional(),
  preset: z.enum([...PRESET_NAMES, ...ACP_PRESET_NAMES]).optional(),
  run: z.custom<RunnerFunction>(isFunction, 'must be a function, given to startSidecar').optional(),
  model: z
    .union([modelName, strictObject({ simple: modelName.optional(), agentic: modelName.optional() })], {
      error: 'must be a name, or {simple, agentic} with a name for each tier',
    })
    .optional(),
  args: z.array(z.string()).default([]),
  prompt_as: z.enum(['stdin', 'file', 'argument']).default('stdin'),
  slots: slotsSchema.optional(),
  probe: commandSchema.optional(),
  probe_timeout: durationMs.prefault('1m'),
  steer_wait: durationText.transform(parseDuration).prefault('30s'),
  background_wait: durationText.transform(parseDuration).prefault('10m'),
  repository_settings: z.boolean().default(true),
  policy: policySchema.optional(),
  error_patterns: z.array(errorPatternSchema).max(64).default([]),
  env: (envSchema as z.ZodType<Record<string, string>, Record<string, string>>).default({}),
  pass_env: z.array(z.string().regex(PASSED_NAME, 'must be a variable name, or a prefix and "*"')).default([]),
  cwd: z.string().min(1).optional(),
  allow_artifacts: z.boolean().default(false),
  services: z.array(nameSchema).default([]),
  circuit: z.boolean().optional(),
  sandbox: sandboxSchema.optional(),
  prices: pricesSchema.optional(),
  setup: setupListSchema.default([]),
  verify: commandListSchema.default([]),
});

export const runnerSchema = z.preprocess(
  (value: RunnerFunction | z.input<typeof runnerFields>) => (isFunction(value) ? { run: value } : value),
  runnerFields,
);

/** `command` beside `preset` names the CLI's program. The `shell` runner has none of `command`, `preset` and `run`. */
export interface RunnerSettings extends Omit<z.output<typeof runnerFields>, 'sandbox'> {
  name: string;
  /** With the sidecar's. `networkSetting` says where in the settings its `network` is, or belongs. */
  sandbox?: SandboxSettings & { networkSetting: string };
}

/** Nothing if the runner's program is left to choose. */
export function modelFor({ model }: RunnerSettings, tier: Tier = 'agentic'): string | undefined {
  return typeof model === 'object' ? model[tier] : model;
}

/** Where in the settings a runner's command is given. */
export function commandSetting({ name }: RunnerSettings): string {
  return name === DEFAULT_RUNNER ? 'wake_command' : `runners.${name}.command`;
}

export const serviceSchema = strictObject({
  command: commandSchema,
  ready: z
    .url({ protocol: /^(https?|tcp)$/, error: 'must be an address such as "http://127.0.0.1:11434"', abort: true })
    .refine((text) => !/^tcp/i.test(text) || new URL(text).port !== '', 'must name a port'),
  ready_timeout: durationMs.prefault('30s'),
  env: runnerFields.shape.env,
  pass_env: runnerFields.shape.pass_env,
  cwd: runnerFields.shape.cwd,
});
export type ServiceSettings = z.output<typeof serviceSchema> & { name: string };

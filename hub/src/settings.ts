import { z } from 'zod';
import { LOG_LEVELS } from '../../shared/src/node/logger.js';
import { DEFAULT_PORT, defaultDataDir } from '../../shared/src/node/paths.js';
import { loadSettings, type SettingInfo, type SettingSources, secretSchema } from '../../shared/src/node/settings.js';
import { durationMs, positiveDurationText, strictObject } from '../../shared/src/validation.js';
import { WEBHOOK_EVENTS } from './core/model.js';

/** Node decodes these for each request, and throws if it cannot. */
function hasReadableCredentials(address: string): boolean {
  try {
    const { username, password } = new URL(address);
    decodeURIComponent(`${username}:${password}`);
    return true;
  } catch {
    return false;
  }
}

const httpAddress = z.url({ protocol: /^https?$/, error: 'must be an http or https address', abort: true });

const webhookSchema = strictObject({
  url: httpAddress.refine(hasReadableCredentials, 'a % in the user or the password must be written as %25'),
  secret: secretSchema.optional(),
  events: z.array(z.enum(WEBHOOK_EVENTS)).min(1).optional(),
  format: z.enum(['json', 'slack', 'text']).default('json'),
}).refine(({ secret, format }) => secret !== undefined || format !== 'json', {
  path: ['secret'],
  error: 'is required',
});
export type Webhook = z.infer<typeof webhookSchema>;

const fields = strictObject({
  host: z.string().min(1).default('127.0.0.1'),
  port: z.int().min(0).max(65_535).default(DEFAULT_PORT),
  tls_cert: z.string().min(1).optional(),
  tls_key: z.string().min(1).optional(),
  trust_proxy: z.array(z.string().min(1)).default([]),
  public_url: httpAddress
    .refine((address) => !/[?#]|^[^/]*\/\/[^/]*@/.test(address), 'must have no login, "?" or "#"')
    .transform((address) => new URL(address).href.replace(/(\/dashboard)?\/*$/, ''))
    .optional(),
  log_level: z.enum(LOG_LEVELS).default('info'),
  data_dir: z
    .string()
    .min(1)
    .default(() => defaultDataDir()),
  database_url: z
    .string()
    .regex(/^postgres(ql)?:\/\//, 'must begin with postgres://; leave it out for SQLite')
    .optional(),
  admin_token: secretSchema.optional(),
  agent_token: secretSchema.optional(),
  wake_timeout: durationMs.prefault('10s'),
  heartbeat_interval: durationMs.prefault('5s'),
  stuck_after: positiveDurationText.default('10m'),
  sweep_interval: durationMs.prefault('5s'),
  max_retries: z.int().min(0).max(100).default(3),
  simple_timeout: positiveDurationText.default('10m'),
  agentic_timeout: positiveDurationText.default('30m'),
  circuit_threshold: z.int().min(1).default(2),
  circuit_reset: durationMs.prefault('120s'),
  retention: durationMs.prefault('30d'),
  idea_id: z.string().min(1).default('agent-pipeline'),
  time_cost_per_second: z.number().min(0).default(0.01),
  expensive_failure_window: durationMs.prefault('2h'),
  expensive_failure_threshold: durationMs.prefault('120s'),
  monthly_budget_usd: z.number().min(0).optional(),
  webhooks: z.array(webhookSchema).max(32).default([]),
});

const hubSettingsSchema = fields
  .refine((settings) => (settings.tls_cert === undefined) === (settings.tls_key === undefined), {
    error: 'tls_cert and tls_key go together; set both or neither',
  })
  .refine((settings) => settings.agent_token === undefined || settings.agent_token !== settings.admin_token, {
    path: ['agent_token'],
    error: 'must differ from admin_token',
  })
  .refine(({ webhooks }) => new Set(webhooks.map(({ url }) => url)).size === webhooks.length, {
    path: ['webhooks'],
    error: 'lists one url twice',
  });

/** Durations are in milliseconds, but for the three that become a task's defaults and so stay text. */
export type HubSettings = z.infer<typeof hubSettingsSchema>;

export const HUB_SETTINGS: Record<keyof HubSettings, SettingInfo> = {
  host: { kind: 'text', help: 'address to listen on (127.0.0.1)' },
  port: { kind: 'number', help: 'port to listen on; 0 picks a free one (4000)' },
  tls_cert: { kind: 'path', help: 'PEM certificate chain, to serve TLS' },
  tls_key: { kind: 'path', help: 'PEM private key' },
  trust_proxy: { kind: 'list', help: 'addresses or ranges of proxies whose X-Forwarded-For is believed' },
  public_url: { kind: 'text', help: 'the address at which people reach the hub, for the links in chat messages' },
  log_level: { kind: 'text', help: `${LOG_LEVELS.join(', ')} (info)` },
  data_dir: { kind: 'path', help: 'folder for the SQLite store and the admin token (~/.local/share/muster)' },
  database_url: { kind: 'text', help: 'postgres://… lets several hubs share one queue' },
  admin_token: { kind: 'text', help: 'admin token (made at the first start)' },
  agent_token: { kind: 'text', help: 'an agent token that is bound to no name' },
  wake_timeout: { kind: 'text', help: 'how long a sidecar has to confirm an assignment (10s)' },
  heartbeat_interval: { kind: 'text', help: 'time between pings; three missed end a link (5s)' },
  stuck_after: { kind: 'text', help: 'how long a task waits for its offline sidecar (10m)' },
  sweep_interval: { kind: 'text', help: 'time between sweeps (5s)' },
  max_retries: { kind: 'number', help: 'retries for a task that names none (3)' },
  simple_timeout: { kind: 'text', help: 'deadline of a simple task (10m)' },
  agentic_timeout: { kind: 'text', help: 'deadline of an agentic task (30m)' },
  circuit_threshold: { kind: 'number', help: 'failures in a row that open a circuit (2)' },
  circuit_reset: { kind: 'text', help: 'how long a circuit stays open (120s)' },
  retention: { kind: 'text', help: 'how long ended tasks are kept (30d)' },
  idea_id: { kind: 'text', help: 'idea_id of runtime events whose task has no such label (agent-pipeline)' },
  time_cost_per_second: {
    kind: 'number',
    help: 'cost of a wasted second in friction events (0.01)',
    alias: 'PIPELINE_TIME_COST_PER_SECOND',
  },
  expensive_failure_window: { kind: 'text', help: 'how far back the monitor sums failed attempts (2h)' },
  expensive_failure_threshold: { kind: 'text', help: 'wasted time in that window that opens an issue (120s)' },
  monthly_budget_usd: { kind: 'number', help: 'spend in a UTC month at which tasks for coding agents wait' },
  webhooks: { kind: 'json', help: 'a list of {url, secret, events, format}' },
};

export function loadHubSettings(sources: SettingSources): HubSettings {
  return loadSettings(hubSettingsSchema, HUB_SETTINGS, sources);
}

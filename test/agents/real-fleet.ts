import { mkdirSync, rmSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import type { Environment } from '../support/environment.js';
import { cleanEnv, onCleanup, startHub, startSidecar, tempFile } from '../support/index.js';
import { startModelServer } from './model-server.js';

export const DUMMY_KEY = 'dummy-key-for-the-stand-in';
export const MODELS = {
  claude: 'claude-sonnet-5-6',
  codex: 'gpt-5.5',
  gemini: 'gemini-2.5-pro',
  opencode: 'stand-in/coder',
  copilot: 'coder',
};

const { AGENT_CLIS, RECORD_TO } = process.env;

/** A fresh HOME in which each CLI talks to the stand-in alone, with telemetry and updates off. */
export function agentEnvironment(url: string) {
  const env = cleanEnv({
    TZ: 'UTC',
    ANTHROPIC_API_KEY: DUMMY_KEY,
    ANTHROPIC_BASE_URL: url,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    CODEX_API_KEY: DUMMY_KEY,
    GEMINI_API_KEY: DUMMY_KEY,
    GOOGLE_GEMINI_BASE_URL: url,
    OPENCODE_DISABLE_MODELS_FETCH: '1',
    COPILOT_OFFLINE: 'true',
    COPILOT_PROVIDER_BASE_URL: `${url}/v1`,
    COPILOT_PROVIDER_API_KEY: DUMMY_KEY,
  });
  const codex = [
    'model_provider = "stand_in"',
    'check_for_update_on_startup = false',
    'analytics.enabled = false',
    `model_providers.stand_in = { name = "stand-in", base_url = "${url}/v1", env_key = "CODEX_API_KEY", wire_api = "responses" }`,
  ];
  const gemini = {
    security: { auth: { selectedType: 'gemini-api-key' } },
    privacy: { usageStatisticsEnabled: false },
    general: { enableAutoUpdate: false },
  };
  const standIn = {
    npm: '@ai-sdk/openai-compatible',
    options: { baseURL: `${url}/v1`, apiKey: '{env:ANTHROPIC_API_KEY}' },
    models: { coder: { cost: { input: 1, cache_read: 1, output: 10 } }, unpriced: {} },
  };
  tempFile('.config/opencode/opencode.json', JSON.stringify({ provider: { 'stand-in': standIn } }), env.HOME);
  tempFile('.codex/config.toml', codex.join('\n'), env.HOME);
  tempFile('.gemini/settings.json', JSON.stringify(gemini), env.HOME);
  return { ...env, PATH: [AGENT_CLIS, env.PATH].join(delimiter) };
}

/** The stand-in model server. It refuses to start where a CLI could reach a real provider. */
export async function startStandIn() {
  if (!AGENT_CLIS || Object.keys(networkInterfaces()).join() !== 'lo') {
    throw new Error('run these with "npm run test:agents", which cuts them off from the network');
  }
  const model = await startModelServer();
  onCleanup(model.stop);
  return model;
}

/** A stand-in model server and a hub. `addSidecar` offers one real CLI under its preset's name, by default in a new HOME. */
export async function startRealHub(preset: string) {
  const model = await startStandIn();
  const command = RECORD_TO && ['node', join(import.meta.dirname, 'recorder.js'), preset];
  const runner = { preset, model: MODELS[preset], command };
  const hub = await startHub();
  const runners = { [preset]: runner };
  const addSidecar = (settings = {}, env: Environment = agentEnvironment(model.url), wrapper?: string[]) =>
    startSidecar(hub, { runners, ...settings }, { env, wrapper });
  return { model, hub, runner, addSidecar };
}

/** The same, with one sidecar. `variants` are further runners of the CLI, by what differs in their settings. */
export async function startRealFleet(preset: string, variants: Record<string, object> = {}) {
  const { model, hub, runner, addSidecar } = await startRealHub(preset);
  const others = Object.entries(variants).map(([name, settings]) => [name, { ...runner, ...settings }]);
  const sidecar = await addSidecar({ runners: { [preset]: runner, ...Object.fromEntries(others) } });
  const { env } = sidecar;
  const doctorConfig = tempFile('sidecar.json', JSON.stringify({ ...sidecar.settings, runners: { [preset]: runner } }));

  /** The fields of a task for this CLI. When recording, its runs are saved under `name`. */
  const recorded = (name: string) => {
    if (!RECORD_TO) return { runner: preset };
    const file = join(RECORD_TO, preset, `${name}.jsonl`);
    mkdirSync(dirname(file), { recursive: true });
    rmSync(file, { force: true });
    return { runner: preset, env: { RECORDING: file } };
  };
  /** Runs one attempt, in which the model gives `replies` in turn. The last one repeats. */
  const runWith = (replies: object[], fields = {}) => {
    model.requests.length = 0;
    model.script = () => replies[model.requests.length - 1] ?? replies.at(-1);
    return hub.run({ runner: preset, prompt: 'Go.', max_retries: 0, ...fields }, 200_000);
  };
  return { model, hub, sidecar, doctorConfig, env, recorded, runWith };
}

export type RealFleet = Awaited<ReturnType<typeof startRealFleet>>;

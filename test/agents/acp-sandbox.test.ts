import { describe, expect, it } from 'vitest';
import { firstAttempt } from '../e2e/fixtures/agent-tasks.js';
import { createRepository } from '../e2e/fixtures/repository.js';
import { tempFile } from '../support/index.js';
import { keyIn, LOOK_AROUND, runThenAnswer, seenBy, tokensOf } from './observations.js';
import { agentEnvironment, DUMMY_KEY, startRealHub } from './real-fleet.js';

type Environment = ReturnType<typeof agentEnvironment>;

/** `change` gets the usual environment and the stand-in's address, and returns the variables that differ. */
async function startSandboxed(preset: string, settings = {}, change = (_env: Environment, _url: string) => ({})) {
  const { hub, model, runner, addSidecar } = await startRealHub(preset);
  // The sandbox must quieten the CLI by itself.
  const { COPILOT_OFFLINE: _offline, OPENCODE_DISABLE_MODELS_FETCH: _quiet, ...env } = agentEnvironment(model.url);
  const runners = { [preset]: { ...runner, ...settings } };
  await addSidecar({ sandbox: true, runners }, { ...env, ...change(env, model.url) });
  return { hub, model };
}

describe.each(['opencode', 'copilot'])('the real %s in a sandbox', (preset) => {
  it('mends a failing check in one session; the provider gets the key, and nothing inside has it', async () => {
    const { hub, model } = await startSandboxed(preset);
    const repo = createRepository({ 'a.txt': 'a\n' });
    model.script = (request) => runThenAnswer(model.requests.length === 1 ? 'true' : LOOK_AROUND)(request);
    const task = await hub.run(
      { runner: preset, prompt: 'Look.', workspace: { repo: repo.path }, verify: ['test -f seen.txt'] },
      110_000,
    );

    expect(task).toMatchObject({ status: 'completed', result: { iterations: 2, warnings: [] }, usage: tokensOf(4) });
    expect(model.requests.at(-1).toolResults).toHaveLength(2);
    expect(model.requests.map(({ headers }) => keyIn(headers))).toEqual(Array(4).fill(DUMMY_KEY));
    const seen = await seenBy(hub, task.id, repo);
    expect(seen).toContain('muster-keeps-the-key-outside');
    expect(seen).not.toContain(DUMMY_KEY);
    model.script = () => ({ status: 401, message: 'No.' });
    expect((await firstAttempt(hub, { runner: preset, prompt: 'Go.' })).failure.code).toBe('auth_failed');
  });
});

const withProvider =
  (id: string, path: string, more = (_env: Environment) => ({})) =>
  (env: Environment, url: string) => ({
    OPENCODE_CONFIG_CONTENT: JSON.stringify({ provider: { [id]: { options: { baseURL: url + path } } } }),
    ...more(env),
  });
const storedKey = (env: Environment) => {
  tempFile('.local/share/opencode/auth.json', JSON.stringify({ openai: { type: 'api', key: DUMMY_KEY } }), env.HOME);
  return {};
};

it.each([
  ['opencode', 'anthropic/claude-sonnet-4-5', withProvider('anthropic', '/v1')],
  ['opencode', 'openai/gpt-5', withProvider('openai', '/v1', storedKey)],
  [
    'opencode',
    'google/gemini-2.5-pro',
    withProvider('google', '/v1beta', () => ({ GOOGLE_GENERATIVE_AI_API_KEY: DUMMY_KEY })),
  ],
  ['opencode', 'openrouter/openai/gpt-5', withProvider('openrouter', '/v1', () => ({ OPENROUTER_API_KEY: DUMMY_KEY }))],
  [
    'copilot',
    'claude-sonnet-4-5',
    (_env, url) => ({ COPILOT_PROVIDER_TYPE: 'anthropic', COPILOT_PROVIDER_BASE_URL: url }),
  ],
  [
    'copilot',
    'by-a-command',
    () => ({ COPILOT_PROVIDER_API_KEY: 'another', COPILOT_PROVIDER_API_KEY_COMMAND: `echo ${DUMMY_KEY}` }),
  ],
])('takes %s to %s through the gateway', async (preset, name, change) => {
  const { hub, model } = await startSandboxed(preset, { model: name }, change);
  const task = await hub.run({ runner: preset, prompt: 'Go.', max_retries: 0 }, 110_000);

  expect(task).toMatchObject({ status: 'completed', failure: null, usage: tokensOf(1) });
  expect(model.requests.map(({ headers }) => keyIn(headers))).toEqual([DUMMY_KEY]);
});

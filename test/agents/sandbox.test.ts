import { readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { firstAttempt } from '../e2e/fixtures/agent-tasks.js';
import { applyPatch, createRepository } from '../e2e/fixtures/repository.js';
import { cleanEnv, tempFile, until } from '../support/index.js';
import { isRunning, keyIn, LOOK_AROUND, processesOf, runThenAnswer, seenBy, tokensOf } from './observations.js';
import { jwt, startProviderHosts } from './provider-hosts.js';
import { agentEnvironment, DUMMY_KEY, startRealHub } from './real-fleet.js';

const USERS = { root: undefined, 'an ordinary user': ['unshare', '--map-user=1234', '--map-group=1234'] };
const PRESETS = ['claude', 'codex', 'gemini'];

describe.each(PRESETS.flatMap((preset) => Object.keys(USERS).map((user) => [preset, user])))(
  'the real %s in a sandbox, as %s',
  (preset, user) => {
    let hub: Awaited<ReturnType<typeof startRealHub>>['hub'];
    let model: Awaited<ReturnType<typeof startRealHub>>['model'];
    let repo: ReturnType<typeof createRepository>;

    beforeAll(async () => {
      const real = await startRealHub(preset);
      ({ hub, model } = real);
      // The sandbox must quieten the CLI by itself.
      const { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: _quiet, ...env } = agentEnvironment(model.url);
      // With `memory`, the kernel limits what each process reserves.
      await real.addSidecar({ sandbox: USERS[user] ? { memory: '2G' } : true }, env, USERS[user]);
      repo = createRepository({ 'greeting.txt': 'helo\n' });
    });
    beforeEach(() => {
      model.requests.length = 0;
    });

    it('edits, commits and passes its checks; the provider gets the key, and nothing inside has it', async () => {
      const commit = 'git -c user.name=a -c user.email=a@example.com commit -qam Mend && touch committed';
      model.script = runThenAnswer(`echo hello > greeting.txt; ${commit}; ${LOOK_AROUND}`);
      const verify = ['grep -q hello greeting.txt', 'test -f committed'];
      const task = await hub.run(
        { runner: preset, prompt: 'Mend it.', workspace: { repo: repo.path }, verify },
        100_000,
      );

      expect(task).toMatchObject({ status: 'completed', result: { warnings: [] }, usage: tokensOf(2) });
      expect(model.requests.map(({ headers }) => keyIn(headers))).toEqual([DUMMY_KEY, DUMMY_KEY]);
      expect(JSON.stringify(model.requests.map(({ body }) => body))).not.toContain(DUMMY_KEY);
      const seen = await seenBy(hub, task.id, repo);
      expect(seen).toContain('_API_KEY=muster-keeps-the-key-outside');
      expect(seen).not.toContain(DUMMY_KEY);
      expect(await (await hub.fetch(`/api/tasks/${task.id}/logs`)).text()).not.toContain('refused');
      if (preset !== 'claude')
        expect(JSON.stringify(model.requests[0].body.tools)).not.toMatch(/"(?:google_)?web_(?:search|fetch)"/);
    });

    it('leaves no process after a cancel in the middle of a tool, and keeps the patch', async () => {
      model.script = runThenAnswer('echo begun > begun.txt; sleep 314159');
      const { id } = await hub.client.submit({ runner: preset, prompt: 'Wait.', workspace: { repo: repo.path } });
      await until(() => isRunning('sleep 314159'), 60_000);
      await hub.client.cancel(id);
      const attempt = await until(
        async () => (await hub.client.attempts(id).all()).find(({ outcome }) => outcome),
        30_000,
      );

      expect([processesOf(id), await isRunning('sleep 314159')]).toEqual([[], false]);
      expect((await applyPatch(hub, id, repo)).read('begun.txt')).toBe('begun\n');
      expect(attempt.usage).toMatchObject(tokensOf(1));
    });
  },
);

describe.each(PRESETS)('the real %s behind the gateway', (preset) => {
  it.each([
    [401, 'auth_failed'],
    [429, 'rate_limited'],
    ['no provider', 'provider_error'],
  ])('meets %s, and fails as %s', async (status, code) => {
    const { hub, model, addSidecar } = await startRealHub(preset);
    await addSidecar({ sandbox: true });
    model.script = () => ({ status, message: `Not with ${DUMMY_KEY}` });
    if (typeof status === 'string') model.stop();
    expect((await firstAttempt(hub, { runner: preset, prompt: 'Go.' })).failure.code).toBe(code);
  });
});

const OLD = jwt({ exp: 1_700_000_000 });
const REFRESH = 'dummy-refresh-token';

/** Each has run out. `kept` is what the CLI's file must hold afterwards, so that the user stays signed in. */
const SUBSCRIPTIONS = {
  claude: {
    file: '.claude/.credentials.json',
    login: {
      claudeAiOauth: {
        accessToken: OLD,
        refreshToken: REFRESH,
        expiresAt: 1,
        scopes: ['user:inference'],
        subscriptionType: 'max',
      },
    },
    kept: 'dummy-next-refresh',
    address: 'api.anthropic.com/v1/messages',
    headers: { 'anthropic-beta': expect.stringContaining('oauth') },
  },
  codex: {
    file: '.codex/auth.json',
    login: {
      auth_mode: 'chatgpt',
      tokens: { id_token: jwt({}), access_token: OLD, refresh_token: REFRESH, account_id: 'account' },
      last_refresh: '2023-01-01T00:00:00Z',
    },
    others: { '.codex/config.toml': 'features.enable_request_compression = false' },
    kept: 'dummy-next-refresh',
    address: 'us.chatgpt.com/backend-api/codex/responses',
    headers: { 'chatgpt-account-id': 'account', 'x-openai-account-routing-override': 'us' },
  },
  gemini: {
    file: '.gemini/oauth_creds.json',
    login: { access_token: OLD, refresh_token: REFRESH, expiry_date: 1, token_type: 'Bearer' },
    others: { '.gemini/settings.json': '{"security":{"auth":{"selectedType":"oauth-personal"}}}' },
    kept: REFRESH,
    address: 'cloudcode-pa.googleapis.com/v1internal:streamGenerateContent',
    headers: {},
  },
};

/** A sandboxed sidecar whose CLI has its defaults, and so asks its provider's own hosts. */
async function startWithLogin(preset: string, variables: object, files: Record<string, string> = {}) {
  const { hub, model, runner, addSidecar } = await startRealHub(preset);
  const hosts = await startProviderHosts(model.url);
  const env = cleanEnv({ ...hosts.env, ...variables });
  for (const [name, content] of Object.entries(files)) tempFile(name, content, env.HOME);
  const PATH = [process.env.AGENT_CLIS, env.PATH].join(delimiter);
  await addSidecar({ sandbox: true, runners: { [preset]: { ...runner, slots: 2 } } }, { ...env, PATH });
  const repo = createRepository({ 'a.txt': 'a\n' });
  model.script = (request) => (request.texts.includes('Look.') ? runThenAnswer(LOOK_AROUND)(request) : { text: 'OK' });
  async function look() {
    const task = await hub.run(
      { runner: preset, prompt: 'Look.', workspace: { repo: repo.path }, max_retries: 0 },
      110_000,
    );
    expect(task).toMatchObject({ status: 'completed', result: { warnings: [] } });
    return seenBy(hub, task.id, repo);
  }
  return { hosts, look, home: env.HOME };
}

it.each(Object.entries(SUBSCRIPTIONS))(
  "renews %s's stored login outside, once for two attempts",
  async (preset, { file, login, others, kept, address, headers }) => {
    const { hosts, look, home } = await startWithLogin(preset, {}, { [file]: JSON.stringify(login), ...others });
    const seen = (await Promise.all([look(), look()])).join();

    expect(hosts.renewals).toEqual([expect.stringContaining(REFRESH)]);
    // The first is the CLI's own, from outside, so the gateway's go where the CLI would have sent them.
    const expected = { address, headers: { authorization: `Bearer ${hosts.renewed}`, ...headers } };
    expect(hosts.asked).toMatchObject(Array(5).fill(expected));
    expect(readFileSync(join(home, file), 'utf8')).toContain(kept);
    for (const secret of [OLD, REFRESH, kept, hosts.renewed]) expect(seen).not.toContain(secret);
  },
);

const GOOGLE_USER = {
  '.config/gcloud/application_default_credentials.json': JSON.stringify({
    type: 'authorized_user',
    client_id: 'made-up',
    client_secret: 'made-up',
    refresh_token: DUMMY_KEY,
  }),
};

it.each([
  ['claude', 'api.anthropic.com/v1/messages', { CLAUDE_CODE_OAUTH_TOKEN: DUMMY_KEY }],
  [
    'claude',
    'bedrock-runtime.us-east-1.amazonaws.com/model/',
    { CLAUDE_CODE_USE_BEDROCK: '1', AWS_ACCESS_KEY_ID: 'DUMMYID', AWS_SECRET_ACCESS_KEY: DUMMY_KEY },
  ],
  [
    'claude',
    'us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/anthropic/',
    { CLAUDE_CODE_USE_VERTEX: '1', ANTHROPIC_VERTEX_PROJECT_ID: 'p' },
  ],
  [
    'claude',
    'r.services.ai.azure.com/anthropic/v1/messages',
    { CLAUDE_CODE_USE_FOUNDRY: '1', ANTHROPIC_FOUNDRY_RESOURCE: 'r', ANTHROPIC_FOUNDRY_API_KEY: DUMMY_KEY },
  ],
  ['codex', 'api.openai.com/v1/responses', { CODEX_API_KEY: DUMMY_KEY }],
  ['gemini', 'generativelanguage.googleapis.com/v1beta/models/', { GEMINI_API_KEY: DUMMY_KEY }],
  [
    'gemini',
    'europe-west4-aiplatform.googleapis.com/v1beta1/projects/p/locations/europe-west4/publishers/google/',
    { GOOGLE_GENAI_USE_VERTEXAI: 'true', GOOGLE_CLOUD_PROJECT: 'p', GOOGLE_CLOUD_LOCATION: 'europe-west4' },
  ],
])('takes %s to %s, and keeps its login outside', async (preset, address, variables) => {
  const { hosts, look } = await startWithLogin(preset, variables, GOOGLE_USER);
  const seen = await look();

  expect(hosts.asked.at(-1).address).toContain(address);
  expect([DUMMY_KEY, hosts.renewed, expect.stringContaining('Credential=DUMMYID/')]).toContainEqual(
    keyIn(hosts.asked.at(-1).headers),
  );
  for (const secret of [DUMMY_KEY, hosts.renewed]) expect(seen).not.toContain(secret);
});

import { createVerify, generateKeyPairSync } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { signed } from '../../sidecar/src/runners/presets/access/aws-login.js';
import { codex } from '../../sidecar/src/runners/presets/codex.js';
import { tempFile } from '../support/index.js';
import { createRunner, KEY, startUpstream } from './gateway-rig.js';

const HOUR_MS = 3_600_000;
const BEARER = { authorization: `Bearer ${KEY}` };
const GENERATE = '/v1beta/models/m:generateContent';
const VERTEX = '/projects/p/locations/us-east5/publishers/anthropic/models/m@1:streamRawPredict';
const printing = (words: string) => `#!/bin/sh\necho '${words}'\n`;
const ON_VERTEX = { CLAUDE_CODE_USE_VERTEX: '1', ANTHROPIC_VERTEX_PROJECT_ID: 'p', ANTHROPIC_VERTEX_BASE_URL: 'URL' };
const ON_BEDROCK = { CLAUDE_CODE_USE_BEDROCK: '1', ANTHROPIC_BEDROCK_BASE_URL: 'URL' };
const ON_FOUNDRY = { CLAUDE_CODE_USE_FOUNDRY: '1', ANTHROPIC_FOUNDRY_BASE_URL: 'URL' };

/** URL stands for the provider's address. */
const LOGINS = {
  'claude, a token': [{ env: { ANTHROPIC_AUTH_TOKEN: KEY, ANTHROPIC_BASE_URL: 'URL' } }, '/v1/messages', BEARER],
  'claude, its settings': [
    { files: { '.claude/settings.json': { env: { ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: 'URL', OTHER: KEY } } } },
    '/v1/messages',
    { 'x-api-key': KEY },
  ],
  'claude, a helper': [
    { env: { ANTHROPIC_BASE_URL: 'URL' }, files: { '.claude/settings.json': { apiKeyHelper: `echo ${KEY}` } } },
    '/v1/messages',
    BEARER,
  ],
  'claude, the console, with a header': [
    {
      env: { ANTHROPIC_BASE_URL: 'URL', ANTHROPIC_CUSTOM_HEADERS: `X-Team: a:b\nX-Token: ${KEY}` },
      files: { '.claude.json': { primaryApiKey: KEY } },
    },
    '/v1/messages',
    { 'x-api-key': KEY, 'x-team': 'a:b', 'x-token': KEY },
  ],
  'claude, a Bedrock key': [
    { env: { ...ON_BEDROCK, AWS_BEARER_TOKEN_BEDROCK: KEY } },
    '/model/a.b-v1:0/invoke',
    BEARER,
  ],
  'claude, an AWS profile': [
    {
      env: ON_BEDROCK,
      files: { 'bin/aws': printing(JSON.stringify({ AccessKeyId: 'ID', SecretAccessKey: 's', SessionToken: KEY })) },
    },
    '/model/arn:aws:bedrock:profile%2Fa/invoke',
    { 'x-amz-security-token': KEY, authorization: expect.stringContaining('Credential=ID/') },
  ],
  'claude, gcloud': [{ env: ON_VERTEX, files: { 'bin/gcloud': printing(KEY) } }, VERTEX, BEARER],
  'claude, az': [{ env: ON_FOUNDRY, files: { 'bin/az': printing(KEY) } }, '/v1/messages', BEARER],
  'codex, a stored key': [
    { env: { OPENAI_BASE_URL: 'URL' }, files: { '.codex/auth.json': { OPENAI_API_KEY: KEY } } },
    '/responses',
    BEARER,
  ],
  'codex, a provider in a profile': [
    {
      env: { MINE: KEY },
      args: ['-p', 'work', '-c', 'model_providers.own.base_url=URL'],
      files: {
        '.codex/config.toml': `[model_providers.own]\nenv_key = "MINE"\n[mcp_servers.a.env]\nX = "${KEY}"`,
        '.codex/work.config.toml': 'model_provider = "own"\nmodel_providers.own.http_headers = { X-Team = "a" }',
      },
    },
    '/responses',
    { ...BEARER, 'x-team': 'a' },
  ],
  'codex, a command': [
    {
      files: {
        '.codex/config.toml':
          'model_provider = "own"\nmodel_providers.own = { base_url = "URL", auth.command = "mint" }',
        'bin/mint': printing(KEY),
      },
    },
    '/responses',
    BEARER,
  ],
  'codex, a token in its settings': [
    {
      args: [
        '-c',
        'model_provider=own',
        `--config=model_providers.own={base_url="URL",experimental_bearer_token="${KEY}"}`,
      ],
    },
    '/responses',
    BEARER,
  ],
  'gemini, a key for Vertex AI': [
    { env: { GOOGLE_GENAI_USE_VERTEXAI: 'true', GOOGLE_API_KEY: KEY, GOOGLE_VERTEX_BASE_URL: 'URL' } },
    '/v1beta1/publishers/google/models/m:generateContent',
    { 'x-goog-api-key': KEY },
  ],
  'gemini, its .env': [
    { files: { '.gemini/.env': `GEMINI_API_KEY=${KEY}\nGOOGLE_GEMINI_BASE_URL=URL` } },
    GENERATE,
    { 'x-goog-api-key': KEY },
  ],
};
const pointedAt = (runner: object, url: string) => JSON.parse(JSON.stringify(runner).replace(/\bURL\b/g, url));

it.each(Object.entries(LOGINS))(
  'keeps the login outside, and masks it: %s',
  async (name, [settings, path, headers]) => {
    const upstream = await startUpstream();
    const runner = createRunner(name.split(',')[0], pointedAt(settings as object, upstream.url));
    const { post, everythingInside } = await runner.attempt();
    expect((await post(path as string)).status).toBe(200);
    expect(upstream.requests).toMatchObject([{ url: path, headers }]);
    expect(everythingInside).not.toContain(KEY);
    expect(everythingInside).not.toContain(upstream.url);
    expect(runner.masked(KEY)).not.toContain(KEY);
  },
);

it.each([
  ['claude', {}, 'not logged in'],
  ['claude', { env: { CLAUDE_CODE_USE_MANTLE: '1' } }, 'does not work in a sandbox'],
  ['claude', { env: { ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: 'file:///' } }, 'ANTHROPIC_BASE_URL is not'],
  ['codex', {}, 'codex login'],
  ['codex', { files: { '.codex/config.toml': `a = ${KEY}` } }, /not valid TOML, so Codex's provider is not known.$/],
  ['gemini', {}, 'GEMINI_API_KEY'],
  ['copilot', { env: { COPILOT_GITHUB_TOKEN: KEY } }, 'does not work in a sandbox with a GitHub login'],
  ['copilot', { env: { COPILOT_PROVIDER_BASE_URL: 'http://localhost', COPILOT_PROVIDER_TYPE: 'azure' } }, '"azure"'],
  ['opencode', {}, 'needs a "model"'],
  ['opencode', { env: { OPENCODE_CONFIG_CONTENT: '{"model":"amazon-bedrock/a"}' } }, '"amazon-bedrock" does not work'],
  ['opencode', { env: { OPENCODE_CONFIG_CONTENT: '{"model":"openai/a"}' } }, 'Set OPENAI_API_KEY'],
])('fails as auth_failed where %s has no login that works: %j', async (preset, settings, words) => {
  const opened = createRunner(preset, settings).attempt();
  await expect(opened).rejects.toThrow(words);
  await expect(opened).rejects.toMatchObject({ failure: { code: 'auth_failed' } });
});

it("keeps to the runner's project and region, and to one model's path", async () => {
  const upstream = await startUpstream();
  const vertex = await createRunner('claude', pointedAt({ env: ON_VERTEX }, upstream.url)).attempt();
  for (const path of [VERTEX.replace('/p/', '/mine/'), VERTEX.replace('us-east5', 'other')]) {
    expect((await vertex.post(path)).status).toBe(404);
  }
  expect(await vertex.post(VERTEX)).toMatchObject({
    status: 401,
    body: expect.stringContaining('gcloud is not installed'),
  });
  const bedrock = await createRunner('claude', pointedAt({ env: ON_BEDROCK }, upstream.url)).attempt();
  expect((await bedrock.post('/model/a%2F..%2F..%2Fagents/invoke')).status).toBe(404);
});

it("gets one token for a service account, and names the runner's project", async () => {
  const upstream = await startUpstream();
  upstream.answer = (response) => response.end(JSON.stringify({ access_token: KEY, expires_in: 3_600 }));
  const { privateKey, publicKey } = generateKeyPairSync('rsa', { modulusLength: 1_024 });
  const private_key = privateKey.export({ type: 'pkcs8', format: 'pem' });
  const account = {
    type: 'service_account',
    client_email: 'a@example.com',
    private_key,
    token_uri: `${upstream.url}/token`,
  };
  const env = {
    GOOGLE_GENAI_USE_VERTEXAI: 'true',
    GOOGLE_CLOUD_PROJECT: 'p',
    GOOGLE_CLOUD_LOCATION: 'l',
    GOOGLE_VERTEX_BASE_URL: upstream.url,
    GOOGLE_APPLICATION_CREDENTIALS: tempFile('account.json', JSON.stringify(account)),
  };
  const runner = createRunner('gemini', { env });
  const { post } = await runner.attempt();
  const ask = () => post('/v1beta1/publishers/google/models/m:countTokens');
  await Promise.all([ask(), ask()]);
  runner.time.now += HOUR_MS;
  await ask();

  const model = '/v1beta1/projects/p/locations/l/publishers/google/models/m:countTokens';
  expect(upstream.requests.map(({ url }) => url)).toEqual(['/token', model, model, '/token', model]);
  expect(upstream.requests[1].headers).toMatchObject(BEARER);
  const [head, claims, signature] = String(new URLSearchParams(upstream.requests[0].body).get('assertion')).split('.');
  expect(createVerify('RSA-SHA256').update(`${head}.${claims}`).verify(publicKey, signature, 'base64url')).toBe(true);
});

it('signs a request to Bedrock as botocore does', () => {
  const url = new URL('https://example.com/model/arn:aws:a%2Fb-v1:0/invoke');
  const request = { method: 'POST', url, body: Buffer.from('{}') };
  const { headers } = signed(request, ['ID', 'secret', 'session'], 'eu-west-1', Date.parse('2026-01-02T03:04:05Z'));
  expect(headers.authorization).toContain('Signature=43bb5a38d596bab2facd0edc40f41d22a631c20992b627c69b015b8b0c7643af');
});

describe('a stored login', () => {
  const tokenOf = (number: number) => `${KEY}-${number}`;

  async function start(renews = true) {
    const upstream = await startUpstream();
    const stored = (number: number, now: number) => ({
      claudeAiOauth: { accessToken: tokenOf(number), refreshToken: 'made-up-refresh-token', expiresAt: now + HOUR_MS },
    });
    const renewals = { count: 0 };
    const runner = createRunner('claude', {
      env: { ANTHROPIC_BASE_URL: upstream.url },
      files: { '.claude/.credentials.json': stored(0, Date.now()) },
      async renew(home) {
        const renewed = JSON.stringify(stored(++renewals.count, runner.time.now));
        await setImmediate();
        if (renews) tempFile('.claude/.credentials.json', renewed, home);
      },
    });
    const sent = () => upstream.requests.map(({ headers }) => Number(headers.authorization?.split('-').at(-1)));
    return { upstream, runner, renewals, sent };
  }

  it('is renewed when it runs out, once for all attempts', async () => {
    const { runner, renewals, sent } = await start();
    const attempts = [await runner.attempt(), await runner.attempt(), await runner.attempt()];
    await attempts[0].post('/v1/messages');
    runner.time.now += HOUR_MS - 60_000;
    await Promise.all(attempts.map(({ post }) => post('/v1/messages')));
    expect([sent(), renewals.count]).toEqual([[0, 1, 1, 1], 1]);
    expect(runner.masked(`${tokenOf(1)} made-up-refresh-token`)).not.toContain('made-up');
  });

  it('is renewed when it is refused, and the request is sent again', async () => {
    const { upstream, runner, sent } = await start();
    upstream.answer = (response) => response.writeHead(sent().at(-1) === 0 ? 401 : 200).end();
    expect((await (await runner.attempt()).post('/v1/messages', { body: 'hi' })).status).toBe(200);
    expect([sent(), upstream.requests[1].body]).toEqual([[0, 1], 'hi']);
  });

  it('is renewed at most once a minute, however often it is refused', async () => {
    const { upstream, runner, renewals } = await start(false);
    upstream.answer = (response) => response.writeHead(401).end();
    const { post } = await runner.attempt();
    for (const passedMs of [0, 0, 59_000, 2_000]) {
      runner.time.now += passedMs;
      expect((await post('/v1/messages')).status).toBe(401);
    }
    expect(renewals.count).toBe(2);
  });
});

it("starts Codex in a sandbox without its own, and without the runner's choice of provider", () => {
  const args = ['-c', `model_providers.a.experimental_bearer_token=${KEY}`, '--profile=work', '-c', 'a=1'];
  const inside = (more: string[] = []) =>
    codex.argv({ folder: '/workspace', args: [...args, ...more], isSandboxed: true });
  expect(inside().join(' ')).toBe(
    'exec --json --sandbox danger-full-access -c a=1 -C /workspace --skip-git-repo-check -',
  );
  expect(inside(['-s', 'read-only'])).not.toContain('danger-full-access');
  expect(codex.argv({ folder: '/', args })).toEqual(expect.arrayContaining(['workspace-write', ...args]));
});

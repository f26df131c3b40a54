import { afterEach, expect, it, vi } from 'vitest';
import { systemClock } from '../../../shared/src/clock.js';
import { tempDir } from '../../../test/support/index.js';
import { checkSidecarOptions } from '../settings/load.js';
import { configureRunner } from './configure.js';

afterEach(() => vi.unstubAllEnvs());

/** Which of the sidecar's `variables` a runner gets. */
async function passed(variables: Record<string, string>, runner: object = { command: 'true' }) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  const [settings] = checkSidecarOptions({ runners: { agent: runner } }).runners;
  const { env } = await configureRunner(settings, [], { clock: systemClock, dataDir: tempDir() });
  return Object.keys(variables).filter((name) => env[name] === variables[name]);
}

const allSet = (names: string) => Object.fromEntries(names.split(' ').map((name) => [name, 'value']));

it("passes on CI and the toolchains' variables", async () => {
  const variables = {
    ...allSet(
      'CI JAVA_HOME GOPATH CARGO_HOME RUSTUP_HOME NVM_DIR PYENV_ROOT VIRTUAL_ENV ANDROID_HOME NIX_LD LD_LIBRARY_PATH',
    ),
    DOCKER_HOST: 'ssh://builder@localhost',
    GOPROXY: 'https://localhost/go,direct',
  };
  expect(await passed(variables)).toEqual(Object.keys(variables));
});

it('passes on no secret beside them, unless it is asked to', async () => {
  const secrets = {
    ...allSet(
      'CI_JOB_TOKEN CARGO_REGISTRY_TOKEN NPM_TOKEN NPM_CONFIG__AUTH DOCKER_PASSWORD GEM_HOST_API_KEY MAVEN_OPTS',
    ),
    PIP_INDEX_URL: 'https://user:password@localhost/simple',
    GOPROXY: 'direct,https://token@localhost',
  };
  expect(await passed(secrets)).toEqual([]);
  expect(await passed(secrets, { command: 'true', pass_env: ['GOPROXY'] })).toEqual(['GOPROXY']);
});

it.each([
  ['claude', {}, []],
  ['claude', { CLAUDE_CODE_USE_BEDROCK: '0' }, []],
  ['claude', { CLAUDE_CODE_USE_BEDROCK: '1' }, ['AWS_PROFILE']],
  ['claude', { CLAUDE_CODE_USE_VERTEX: 'true' }, ['CLOUD_ML_REGION', 'GOOGLE_APPLICATION_CREDENTIALS']],
  ['gemini', { GOOGLE_GENAI_USE_VERTEXAI: 'true' }, ['CLOUD_ML_REGION', 'GOOGLE_APPLICATION_CREDENTIALS']],
  ['codex', { CLAUDE_CODE_USE_BEDROCK: '1' }, []],
])("gives %s a cloud's variables only with its switch: %j", async (preset, switches, expected) => {
  const clouds = allSet('AWS_PROFILE CLOUD_ML_REGION GOOGLE_APPLICATION_CREDENTIALS');
  expect(await passed(clouds, { preset, env: switches })).toEqual(expected);
  await passed(switches);
  expect(await passed(clouds, { preset })).toEqual(expected);
});

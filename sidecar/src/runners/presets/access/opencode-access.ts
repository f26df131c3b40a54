import { join, resolve } from 'node:path';
import type { JsonObject } from '../../../../../shared/src/json-object.js';
import { GATEWAY_URL } from '../../../sandbox/network/provider.js';
import {
  type Access,
  notSignedIn,
  type Outside,
  PLACEHOLDER,
  routesTo,
  type Variables,
  withHeaders,
} from './access.js';
import { bearer, inHeader, type Login } from './logins.js';
import { configFolder, opencodeConfig } from './opencode-config.js';
import { entriesOf, jsonAt, objectOf, only, textAt, textOf } from './user-files.js';

interface Dialect {
  routes: RegExp;
  login(key: string): Login;
}

const OPENAI: Dialect = { routes: /^POST \/(?:chat\/completions|responses)$/, login: bearer };
/** By the package that a provider's `npm` names. */
const DIALECTS = new Map<unknown, Dialect>([
  ['@ai-sdk/openai-compatible', OPENAI],
  ['@ai-sdk/openai', OPENAI],
  ['@openrouter/ai-sdk-provider', OPENAI],
  ['@ai-sdk/anthropic', { routes: /^POST \/messages$/, login: (key) => inHeader('x-api-key', key) }],
  [
    '@ai-sdk/google',
    { routes: /^POST \/models\/[\w.-]+:(?:streamG|g)enerateContent$/, login: (key) => inHeader('x-goog-api-key', key) },
  ],
]);
const BUILT_IN = new Map([
  ['anthropic', { npm: '@ai-sdk/anthropic', base: 'https://api.anthropic.com/v1', variable: 'ANTHROPIC_API_KEY' }],
  ['openai', { npm: '@ai-sdk/openai', base: 'https://api.openai.com/v1', variable: 'OPENAI_API_KEY' }],
  [
    'openrouter',
    { npm: '@openrouter/ai-sdk-provider', base: 'https://openrouter.ai/api/v1', variable: 'OPENROUTER_API_KEY' },
  ],
  [
    'google',
    {
      npm: '@ai-sdk/google',
      base: 'https://generativelanguage.googleapis.com/v1beta',
      variable: 'GOOGLE_GENERATIVE_AI_API_KEY',
    },
  ],
]);
/** The others may hold a secret, or name a program or a server that is not inside. */
const SETTINGS = /^(?:permission|compaction)$/;
const MODEL_SETTINGS = /^(?!headers$|provider$)/;
const REFERENCE = /\{(env|file):([^}]+)\}/g;
const PLUGIN_PACKAGE = { dependencies: { '@opencode-ai/plugin': '*' } };
const NO_SANDBOX = 'or give the runner "sandbox: false".';

/** Fills in `{env:NAME}` and `{file:PATH}`, as opencode does. */
function filledIn(value: unknown, env: Variables): string | undefined {
  const fill = (_whole: string, kind: string, name: string): string => {
    if (kind === 'env') return env[name] ?? '';
    return textAt(resolve(configFolder(env), name.replace(/^~(?=\/)/, env.HOME ?? '/')))?.trim() ?? '';
  };
  return textOf(textOf(value)?.replace(REFERENCE, fill));
}

function storedKey(id: string, env: Variables): string | undefined {
  const file = join(env.XDG_DATA_HOME || join(env.HOME ?? '/', '.local/share'), 'opencode/auth.json');
  const { type, key } = objectOf(jsonAt(file)[id]);
  return type === 'api' ? textOf(key) : undefined;
}

/** Its settings inside, where the gateway is the only provider. */
function settingsInside(config: JsonObject, id: string, provider: JsonObject, model: string): string {
  const models = Object.entries(objectOf(provider.models)).map(([name, each]) => [
    name,
    only(objectOf(each), MODEL_SETTINGS),
  ]);
  const gateway = {
    ...only(provider, /^(?:npm|name)$/),
    models: Object.fromEntries(models),
    options: { baseURL: GATEWAY_URL, apiKey: PLACEHOLDER },
  };
  return JSON.stringify({
    ...only(config, SETTINGS),
    model,
    enabled_providers: [id],
    provider: { [id]: gateway },
    share: 'disabled',
  });
}

/** The gateway leads to one provider: that of the runner's model, or else of the model in opencode's settings. */
export function opencodeAccess({ env, logins }: Outside, runnersModel: string | undefined): Access {
  const config = opencodeConfig(env);
  const model = runnersModel ?? filledIn(config.model, env);
  if (!model?.includes('/'))
    throw notSignedIn(
      `In a sandbox, opencode needs a "model" on its runner, as PROVIDER/MODEL. Set one, ${NO_SANDBOX}`,
    );
  const id = model.slice(0, model.indexOf('/'));
  const provider = objectOf(objectOf(config.provider)[id]);
  const options = objectOf(provider.options);
  const builtIn = BUILT_IN.get(id);
  const base = filledIn(options.baseURL, env) ?? builtIn?.base;
  const dialect = DIALECTS.get(provider.npm ?? builtIn?.npm ?? '@ai-sdk/openai-compatible');
  if (!base || !dialect) {
    throw notSignedIn(
      `opencode's provider "${id}" does not work in a sandbox. Use ${[...BUILT_IN.keys()].join(', ')} or one with a "baseURL" that speaks as they do, ${NO_SANDBOX}`,
    );
  }
  const variables = [builtIn?.variable, provider.env].flat().flatMap((name) => textOf(name) ?? []);
  const key = filledIn(options.apiKey, env) ?? storedKey(id, env) ?? variables.map((name) => env[name]).find(Boolean);
  if (!key && builtIn) {
    throw notSignedIn(
      `opencode has no API key for "${id}", and a sandbox cannot use a subscription. Set ${builtIn.variable}, ${NO_SANDBOX}`,
    );
  }
  const upstream = {
    locate: routesTo(base, "opencode's baseURL", dialect.routes),
    authorize: key ? logins.fixed(dialect.login(key)) : logins.fixed(),
  };
  const headers = entriesOf(options.headers).map(([name, value]): [string, string] => [
    name,
    filledIn(value, env) ?? '',
  ]);
  const referred = [...JSON.stringify([options.apiKey, options.headers]).matchAll(REFERENCE)].map(
    ([, , name]) => name as string,
  );
  return {
    upstream: withHeaders(upstream, headers),
    env: {
      OPENCODE_CONFIG_CONTENT: settingsInside(config, id, provider, model),
      OPENCODE_DISABLE_MODELS_FETCH: '1',
      OPENCODE_DISABLE_LSP_DOWNLOAD: '1',
    },
    own: /^OPENCODE_(?!EXPERIMENTAL_)/,
    withheld: /^OPENCODE_(?:CONFIG|CONFIG_DIR|AUTH_CONTENT|DB)$/,
    keyVariables: [...[...BUILT_IN.values()].map(({ variable }) => variable), ...variables, ...referred],
    files: {
      '.config/opencode/AGENTS.md': textAt(join(configFolder(env), 'AGENTS.md')),
      // With these it takes the package for its plugins to be installed, and does not ask npm for it.
      '.config/opencode/node_modules/.keep': '',
      '.config/opencode/package-lock.json': JSON.stringify({ packages: { '': PLUGIN_PACKAGE } }),
    },
  };
}

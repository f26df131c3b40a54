import { join } from 'node:path';
import { parse } from 'jsonc-parser';
import { stringify } from 'smol-toml';
import type { JsonObject } from '../../../../../shared/src/json-object.js';
import { GATEWAY_URL, type Upstream } from '../../../sandbox/network/provider.js';
import { type Access, notSignedIn, type Outside, PLACEHOLDER, routesTo, withHeaders } from './access.js';
import { CHATGPT, withRouting } from './chatgpt-routing.js';
import { codexConfig } from './codex-config.js';
import { bearer, type Login } from './logins.js';
import { entriesOf, jsonAt, objectOf, only, textAt, textOf } from './user-files.js';

const ROUTES = /^(?:POST \/responses(?:\/compact)?|GET \/models)$/;
const API = 'https://api.openai.com/v1';
const LOCAL_PROVIDERS: Record<string, JsonObject> = {
  ollama: { base_url: 'http://localhost:11434/v1' },
  lmstudio: { base_url: 'http://localhost:1234/v1' },
};
/** The others may hold a secret, or name a program or a server that is not inside. */
const SETTINGS =
  /^(?:model|model_(?:reasoning_\w+|verbosity|context_window|auto_compact_token_limit)|service_tier|personality|developer_instructions|project_doc_\w+)$/;
const PROVIDER_SETTINGS = /^(?:name|wire_api|request_max_retries|stream_max_retries|stream_idle_timeout_ms)$/;
/** Each would call OpenAI or GitHub by itself. Its search runs at the provider, past the allowed hosts. */
const QUIET = {
  check_for_update_on_startup: false,
  web_search: 'disabled',
  analytics: { enabled: false },
  features: { plugins: false, apps: false },
};

interface Way {
  authorize: Upstream['authorize'];
  /** Where this kind of login goes, unless the settings say. */
  base: string;
}

function chatGptLogin(file: string, { logins }: Outside): Login | undefined {
  const { access_token, refresh_token, account_id } = objectOf(jsonAt(file).tokens);
  const [token, account] = [textOf(access_token), textOf(account_id)];
  if (!token) return undefined;
  logins.mask(textOf(refresh_token));
  const { exp } = objectOf(parse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString()));
  const login = bearer(token, Number(exp) * 1_000 || undefined);
  return account ? { ...login, headers: { ...login.headers, 'chatgpt-account-id': account } } : login;
}

function openAiWay(provider: JsonObject, outside: Outside, folder: string): Way {
  const { env, logins } = outside;
  const file = join(folder, 'auth.json');
  const { OPENAI_API_KEY: storedKey, auth_mode: mode } = jsonAt(file);
  const key = env.CODEX_API_KEY || (mode === 'chatgpt' ? undefined : textOf(storedKey));
  if (key) return { authorize: logins.fixed(bearer(key)), base: API };
  const read = (): Login | undefined => chatGptLogin(file, outside);
  if (read()) {
    const authorize = logins.stored(file, read, env);
    return { authorize: provider.base_url ? authorize : withRouting(authorize, logins), base: `${CHATGPT}/codex` };
  }
  throw notSignedIn(
    `Codex has no login in ${file}, and a sandbox cannot use one in a keyring. As the sidecar's user, run "codex login", or set CODEX_API_KEY.`,
  );
}

function wayOf(provider: JsonObject, outside: Outside, folder: string): Way {
  const { env, logins } = outside;
  const variable = textOf(provider.env_key);
  const key = variable ? env[variable] : textOf(provider.experimental_bearer_token);
  if (key) return { authorize: logins.fixed(bearer(key)), base: API };
  if (variable)
    throw notSignedIn(`Codex's provider needs the variable ${variable}. Name it in the runner's "pass_env".`);
  const { command, args = [] } = objectOf(provider.auth);
  if (typeof command === 'string') {
    const argv = [command, args].flat().map(String);
    const fetch = async (): Promise<Login> => logins.shortLived(bearer(await logins.printedBy(command, argv, env)));
    return { authorize: logins.fetched(argv.join(' '), fetch), base: API };
  }
  return provider.requires_openai_auth
    ? openAiWay(provider, outside, folder)
    : { authorize: logins.fixed(), base: API };
}

function providerIn(config: JsonObject, { env }: Outside): JsonObject {
  const id = textOf(config.model_provider) ?? 'openai';
  if (id === 'openai') {
    const env_http_headers = { 'OpenAI-Organization': 'OPENAI_ORGANIZATION', 'OpenAI-Project': 'OPENAI_PROJECT' };
    const base_url = config.openai_base_url ?? env.OPENAI_BASE_URL;
    return { name: 'OpenAI', base_url, requires_openai_auth: true, env_http_headers };
  }
  const provider = objectOf(objectOf(config.model_providers)[id] ?? LOCAL_PROVIDERS[id]);
  if (provider.base_url || provider.requires_openai_auth) return provider;
  throw notSignedIn(`Codex's provider "${id}" has no base_url, so it does not work in a sandbox.`);
}

export function codexAccess(outside: Outside): Access {
  const { env, args } = outside;
  const folder = env.CODEX_HOME || join(env.HOME ?? '/', '.codex');
  const config = codexConfig(folder, args);
  const provider = providerIn(config, outside);
  const { authorize, base } = wayOf(provider, outside, folder);
  const query = new URLSearchParams(entriesOf(provider.query_params)).toString();
  const locate = routesTo((textOf(provider.base_url) ?? base) + (query && `?${query}`), "Codex's base_url", ROUTES);
  const fromVariables = entriesOf(provider.env_http_headers);
  const headers = [
    ...entriesOf(provider.http_headers),
    ...fromVariables.flatMap(([name, variable]): [string, string][] => (env[variable] ? [[name, env[variable]]] : [])),
  ];
  const gateway = {
    name: 'gateway',
    ...only(provider, PROVIDER_SETTINGS),
    base_url: GATEWAY_URL,
    env_key: 'CODEX_API_KEY',
  };
  const inside = {
    ...only(config, SETTINGS),
    ...QUIET,
    approval_policy: 'never',
    model_provider: 'muster',
    model_providers: { muster: gateway },
  };
  return {
    upstream: withHeaders({ locate, authorize }, headers),
    env: { CODEX_API_KEY: PLACEHOLDER },
    own: /^(?:CODEX|OPENAI)_/,
    withheld: /^(?:CODEX_HOME|CODEX_SQLITE_HOME|OPENAI_BASE_URL)$/,
    keyVariables: [textOf(provider.env_key) ?? [], fromVariables.map(([, variable]) => variable)].flat(),
    files: { '.codex/config.toml': stringify(inside), '.codex/AGENTS.md': textAt(join(folder, 'AGENTS.md')) },
  };
}

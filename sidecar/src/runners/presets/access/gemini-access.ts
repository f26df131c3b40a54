import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { stringify } from 'smol-toml';
import { GATEWAY_URL, type Upstream } from '../../../sandbox/network/provider.js';
import {
  type Access,
  headerPairs,
  notSignedIn,
  type Outside,
  PLACEHOLDER,
  routesTo,
  type Variables,
  withHeaders,
} from './access.js';
import { googleLogin, vertexOrigin } from './google-login.js';
import { bearer, inHeader, type Login } from './logins.js';
import { jsonAt, objectOf, only, textAt, textOf } from './user-files.js';

const MODEL = String.raw`models/[\w.@-]+:(?:generateContent|streamGenerateContent|countTokens)`;
const GEMINI_ROUTES = new RegExp(String.raw`^POST /v1\w*/${MODEL}$`);
const VERTEX_ROUTES = new RegExp(String.raw`^POST /v1\w*/publishers/google/${MODEL}$`);
/** With those by which the CLI learns the account's project, models and quota, without which it does not start. */
const CODE_ASSIST_ROUTES =
  /^POST \/v1internal:(?:generateContent|streamGenerateContent|countTokens|loadCodeAssist|retrieveUserQuota|listExperiments|fetchAdminControls)$/;
const WITHHELD =
  /^(?:GEMINI_CLI_(?:HOME|CUSTOM_HEADERS)|GEMINI_SANDBOX|GOOGLE_(?:GEMINI|VERTEX)_BASE_URL|GOOGLE_GENAI_USE_\w+|CLOUDSDK_\w+)$/;
const QUIET = {
  privacy: { usageStatisticsEnabled: false },
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
};
/** These run at the provider, past the allowed hosts. */
const NO_WEB_TOOLS = { rule: [{ toolName: ['google_web_search', 'web_fetch'], decision: 'deny', priority: 100 }] };

interface Way extends Upstream {
  env: Variables;
  unneededHosts?: string[];
}

function keyLogin({ env, logins }: Outside, key: string): Upstream['authorize'] {
  const also = env.GEMINI_API_KEY_AUTH_MECHANISM === 'bearer' ? [bearer(key)] : [];
  return logins.fixed(inHeader('x-goog-api-key', key), ...also);
}

function apiWay(outside: Outside): Way {
  const { GEMINI_API_KEY: key, GOOGLE_GEMINI_BASE_URL: base } = outside.env;
  if (!key && !base) throw notSignedIn("Gemini CLI is not logged in. As the sidecar's user, set GEMINI_API_KEY.");
  return {
    locate: routesTo(base || 'https://generativelanguage.googleapis.com', 'GOOGLE_GEMINI_BASE_URL', GEMINI_ROUTES),
    authorize: key ? keyLogin(outside, key) : outside.logins.fixed(),
    env: { GEMINI_API_KEY: PLACEHOLDER, GOOGLE_GEMINI_BASE_URL: GATEWAY_URL },
  };
}

/** Inside it always has a key, and so names no project. The gateway adds the runner's. */
function vertexWay(outside: Outside): Way {
  const { GOOGLE_API_KEY: key, GOOGLE_CLOUD_LOCATION: location, GOOGLE_VERTEX_BASE_URL: base } = outside.env;
  const project = outside.env.GOOGLE_CLOUD_PROJECT || outside.env.GOOGLE_CLOUD_PROJECT_ID;
  const env = { GOOGLE_API_KEY: PLACEHOLDER, GOOGLE_VERTEX_BASE_URL: GATEWAY_URL };
  const at = (region: string): Upstream['locate'] =>
    routesTo(base || vertexOrigin(region), 'GOOGLE_VERTEX_BASE_URL', VERTEX_ROUTES);
  if (key) return { env, locate: at('global'), authorize: keyLogin(outside, key) };
  if (!project || !location) {
    throw notSignedIn(
      'Gemini CLI on Vertex AI needs GOOGLE_API_KEY, or GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION.',
    );
  }
  const withoutProject = at(location);
  const locate = (route: string): URL | undefined => {
    const url = withoutProject(route);
    if (url)
      url.pathname = url.pathname.replace('/publishers/', `/projects/${project}/locations/${location}/publishers/`);
    return url;
  };
  return { env, locate, authorize: googleLogin(outside) };
}

function accountWay({ env, logins }: Outside, folder: string): Way {
  const file = join(folder, 'oauth_creds.json');
  const read = (): Login | undefined => {
    const { access_token, refresh_token, expiry_date } = jsonAt(file);
    const token = textOf(access_token);
    logins.mask(textOf(refresh_token));
    return token ? bearer(token, Number(expiry_date) || undefined) : undefined;
  };
  const given = env.GOOGLE_GENAI_USE_GCA && env.GOOGLE_CLOUD_ACCESS_TOKEN;
  if (!given && !read())
    throw notSignedIn(`Gemini CLI has no login in ${file}. As the sidecar's user, run "gemini" and sign in.`);
  return {
    locate: routesTo(
      env.CODE_ASSIST_ENDPOINT || 'https://cloudcode-pa.googleapis.com',
      'CODE_ASSIST_ENDPOINT',
      CODE_ASSIST_ROUTES,
    ),
    authorize: given ? logins.fixed(bearer(given)) : logins.stored(file, read, env),
    env: { GOOGLE_GENAI_USE_GCA: 'true', GOOGLE_CLOUD_ACCESS_TOKEN: PLACEHOLDER, CODE_ASSIST_ENDPOINT: GATEWAY_URL },
    // It asks there for the account's email address.
    unneededHosts: ['www.googleapis.com'],
  };
}

/** By the CLI's names for them. */
const WAYS = { 'gemini-api-key': apiWay, 'vertex-ai': vertexWay, 'oauth-personal': accountWay };

function kindOfLogin(selected: string | undefined, env: Variables): keyof typeof WAYS {
  if (selected === 'gateway') return 'gemini-api-key';
  if (selected && Object.hasOwn(WAYS, selected)) return selected as keyof typeof WAYS;
  if (selected) throw notSignedIn(`Gemini CLI's login "${selected}" does not work in a sandbox.`);
  if (env.GOOGLE_GENAI_USE_GCA === 'true') return 'oauth-personal';
  return env.GOOGLE_GENAI_USE_VERTEXAI === 'true' ? 'vertex-ai' : 'gemini-api-key';
}

export function geminiAccess(runner: Outside): Access {
  const home = runner.env.GEMINI_CLI_HOME || runner.env.HOME || '/';
  const folder = join(home, '.gemini');
  const settings = jsonAt(join(folder, 'settings.json'));
  const ofFile = parseEnv(textAt(join(folder, '.env')) ?? textAt(join(home, '.env')) ?? '') as Variables;
  const outside = { ...runner, env: { ...(only(ofFile, /^(?:GEMINI|GOOGLE)_/) as Variables), ...runner.env } };
  const selectedType = kindOfLogin(textOf(objectOf(objectOf(settings.security).auth).selectedType), outside.env);
  const way = WAYS[selectedType](outside, folder);
  const inside = { ...only(settings, /^(?:model|context)$/), ...QUIET, security: { auth: { selectedType } } };
  return {
    upstream: withHeaders(way, headerPairs(outside.env.GEMINI_CLI_CUSTOM_HEADERS?.split(/,(?=\s*[^,:]+:)/) ?? [])),
    env: way.env,
    defaultEnv: only(ofFile, /^(?:GEMINI_MODEL|GOOGLE_CLOUD_PROJECT)$/) as Variables,
    own: /^(?:GEMINI|GOOGLE)_/,
    withheld: WITHHELD,
    unneededHosts: way.unneededHosts,
    files: {
      '.gemini/policies/muster.toml': stringify(NO_WEB_TOOLS),
      '.gemini/settings.json': JSON.stringify(inside),
      '.gemini/GEMINI.md': textAt(join(folder, 'GEMINI.md')),
    },
  };
}

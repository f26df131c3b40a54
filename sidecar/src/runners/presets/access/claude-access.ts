import { join } from 'node:path';
import type { JsonObject } from '../../../../../shared/src/json-object.js';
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
import { type ClaudeWay, cloudWay, MESSAGES } from './claude-clouds.js';
import { bearer, inHeader, type Login } from './logins.js';
import { entriesOf, jsonAt, objectOf, only, textAt, textOf } from './user-files.js';

const OWN = /^(?:ANTHROPIC|CLAUDE_CODE)_/;
const OF_CLOUDS = /^(?:AWS|AZURE|CLOUDSDK)_|^GOOGLE_APPLICATION_CREDENTIALS$/;
const WITHHELD =
  /^CLAUDE_CONFIG_DIR$|^CLAUDE_CODE_USE_(?:BEDROCK|VERTEX|FOUNDRY)$|^ANTHROPIC_(?:\w*BASE_URL|CUSTOM_HEADERS|FOUNDRY_RESOURCE|UNIX_SOCKET)$/;
/** The others may hold a secret, or name a program or a server that is not inside. */
const SETTINGS = /^(?:model|effortLevel|alwaysThinkingEnabled|language|attribution|includeCoAuthoredBy)$/;

type Way = Pick<ClaudeWay, 'env' | 'authorize'>;

function subscription({ env, logins }: Outside, folder: string): Way | undefined {
  const file = join(folder, '.credentials.json');
  const stored = (): JsonObject => objectOf(jsonAt(file).claudeAiOauth);
  const read = (): Login | undefined => {
    const { accessToken, refreshToken, expiresAt } = stored();
    const token = textOf(accessToken);
    if (!token) return undefined;
    logins.mask(textOf(refreshToken));
    return bearer(token, Number(expiresAt) || undefined);
  };
  if (!read()) return undefined;
  // The plan chooses the default model.
  const [plan, tier] = [textOf(stored().subscriptionType), textOf(stored().rateLimitTier)];
  const ofPlan = {
    ...(plan && { CLAUDE_CODE_SUBSCRIPTION_TYPE: plan }),
    ...(tier && { CLAUDE_CODE_RATE_LIMIT_TIER: tier }),
  };
  return { env: { CLAUDE_CODE_OAUTH_TOKEN: PLACEHOLDER, ...ofPlan }, authorize: logins.stored(file, read, env) };
}

function helperLogin({ env, logins }: Outside, helper: string): Upstream['authorize'] {
  return logins.fetched(helper, async () => {
    const key = await logins.printedBy('apiKeyHelper', helper, env);
    return logins.shortLived({ headers: { authorization: `Bearer ${key}`, 'x-api-key': key }, keys: [key] });
  });
}

/** In the CLI's own order. The placeholder is of the same kind as the login, since the CLI words its requests by that. */
function anthropicLogin(outside: Outside, folder: string, settings: JsonObject): Way {
  const { env, logins } = outside;
  const { ANTHROPIC_AUTH_TOKEN: token, ANTHROPIC_API_KEY: key, CLAUDE_CODE_OAUTH_TOKEN: oauth } = env;
  const asKey = { ANTHROPIC_API_KEY: PLACEHOLDER };
  const keys = key ? [inHeader('x-api-key', key)] : [];
  if (token) return { env: { ANTHROPIC_AUTH_TOKEN: PLACEHOLDER }, authorize: logins.fixed(bearer(token), ...keys) };
  if (key) return { env: asKey, authorize: logins.fixed(...keys) };
  const helper = textOf(settings.apiKeyHelper);
  if (helper) return { env: asKey, authorize: helperLogin(outside, helper) };
  if (oauth) return { env: { CLAUDE_CODE_OAUTH_TOKEN: PLACEHOLDER }, authorize: logins.fixed(bearer(oauth)) };
  const subscribed = subscription(outside, folder);
  if (subscribed) return subscribed;
  const ofConsole = textOf(jsonAt(join(env.CLAUDE_CONFIG_DIR || env.HOME || '/', '.claude.json')).primaryApiKey);
  if (ofConsole) return { env: asKey, authorize: logins.fixed(inHeader('x-api-key', ofConsole)) };
  throw notSignedIn(
    `Claude Code is not logged in. As the sidecar's user, run "claude" and sign in, or set ANTHROPIC_API_KEY.`,
  );
}

function anthropicWay(outside: Outside, folder: string, settings: JsonObject): ClaudeWay {
  const { env, authorize } = anthropicLogin(outside, folder, settings);
  const locate = routesTo(
    outside.env.ANTHROPIC_BASE_URL || 'https://api.anthropic.com',
    'ANTHROPIC_BASE_URL',
    MESSAGES,
  );
  return { locate, authorize, env: { ...env, ANTHROPIC_BASE_URL: GATEWAY_URL } };
}

export function claudeAccess(runner: Outside): Access {
  const folder = runner.env.CLAUDE_CONFIG_DIR || join(runner.env.HOME ?? '/', '.claude');
  const settings = jsonAt(join(folder, 'settings.json'));
  const ofSettings: Variables = Object.fromEntries(entriesOf(settings.env));
  const outside = { ...runner, env: { ...runner.env, ...ofSettings } };
  const cloud = cloudWay(outside);
  const way = cloud ?? anthropicWay(outside, folder, settings);
  // Its search runs at the provider, past the allowed hosts, and a repository's own settings could allow it.
  const search = runner.args.some((arg) => /\bWebSearch\b/.test(arg)) ? [] : ['WebSearch'];
  const deny = [objectOf(settings.permissions).deny ?? [], search].flat();
  // Before a fetch it would ask Anthropic about the host, past the gateway.
  const inside = { ...only(settings, SETTINGS), permissions: { deny }, skipWebFetchPreflight: true };
  return {
    upstream: withHeaders(way, headerPairs(outside.env.ANTHROPIC_CUSTOM_HEADERS?.split('\n') ?? [])),
    env: { ...way.env, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' },
    defaultEnv: only(ofSettings, /^(?:ANTHROPIC|CLAUDE_CODE|VERTEX_REGION)_/) as Variables,
    own: OWN,
    withheld: cloud ? new RegExp(`${WITHHELD.source}|${OF_CLOUDS.source}`) : WITHHELD,
    files: { '.claude/settings.json': JSON.stringify(inside), '.claude/CLAUDE.md': textAt(join(folder, 'CLAUDE.md')) },
  };
}

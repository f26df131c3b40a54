import { join } from 'node:path';
import { GATEWAY_URL, type Upstream } from '../../../sandbox/network/provider.js';
import { type Access, headerPairs, notSignedIn, type Outside, PLACEHOLDER, routesTo, withHeaders } from './access.js';
import { MESSAGES } from './claude-clouds.js';
import { bearer, inHeader, type Login } from './logins.js';
import { textAt } from './user-files.js';

/** By `COPILOT_PROVIDER_TYPE`. */
const TYPES = new Map<string, { routes: RegExp; login(key: string): Login }>([
  ['openai', { routes: /^(?:POST \/(?:chat\/completions|responses)|GET \/models)$/, login: bearer }],
  ['anthropic', { routes: MESSAGES, login: (key) => inHeader('x-api-key', key) }],
]);

function authorizeBy({ env, logins }: Outside, login: (key: string) => Login): Upstream['authorize'] {
  const { COPILOT_PROVIDER_BEARER_TOKEN: token, COPILOT_PROVIDER_API_KEY: key } = env;
  const command = env.COPILOT_PROVIDER_API_KEY_COMMAND;
  if (token) return logins.fixed(bearer(token));
  if (!command) return key ? logins.fixed(login(key)) : logins.fixed();
  const fetch = async (): Promise<Login> =>
    logins.shortLived(login(await logins.printedBy('COPILOT_PROVIDER_API_KEY_COMMAND', command, env)));
  return logins.fetched(command, fetch);
}

/** Only a provider of the user's own can be reached through the gateway. A GitHub token does much more than ask a model. */
export function copilotAccess(outside: Outside): Access {
  const { env } = outside;
  const { COPILOT_PROVIDER_BASE_URL: base, COPILOT_PROVIDER_HEADERS: headers = '' } = env;
  const typeName = env.COPILOT_PROVIDER_TYPE || 'openai';
  const type = TYPES.get(typeName);
  if (!base || !type) {
    const what = base ? `with the provider type "${typeName}"` : 'with a GitHub login';
    throw notSignedIn(
      `GitHub Copilot CLI does not work in a sandbox ${what}. Set COPILOT_PROVIDER_BASE_URL to a provider of the type "openai" or "anthropic", or give the runner "sandbox: false".`,
    );
  }
  const locate = routesTo(base, 'COPILOT_PROVIDER_BASE_URL', type.routes);
  const folder = env.COPILOT_HOME || join(env.HOME ?? '/', '.copilot');
  return {
    upstream: withHeaders(
      { locate, authorize: authorizeBy(outside, type.login) },
      headerPairs(headers.split(/\n|\\n/)),
    ),
    env: { COPILOT_PROVIDER_BASE_URL: GATEWAY_URL, COPILOT_PROVIDER_API_KEY: PLACEHOLDER, COPILOT_OFFLINE: 'true' },
    own: /^COPILOT_(?!PROVIDER_MAX_)/,
    withheld: /^COPILOT_(?:HOME|PROVIDER_(?:API_KEY_COMMAND|HEADERS|TRANSPORT))$/,
    files: { '.copilot/copilot-instructions.md': textAt(join(folder, 'copilot-instructions.md')) },
  };
}

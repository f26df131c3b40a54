// A ChatGPT workspace may be bound to a region. Codex asks where before it sends anything, and so must the gateway.
import { Rejection, statusOf } from '../../../sandbox/network/answers.js';
import type { Authorization, Upstream } from '../../../sandbox/network/provider.js';
import { askProvider } from './ask-provider.js';
import type { Logins } from './logins.js';
import { objectOf, textOf } from './user-files.js';

export const CHATGPT = 'https://chatgpt.com/backend-api';

const constraint = (value: unknown): string | undefined => (value === 'NO_CONSTRAINT' ? undefined : textOf(value));

async function routed({ headers, keys }: Authorization): Promise<Authorization> {
  const url = new URL(`${CHATGPT}/wham/accounts/check`);
  const { status, fields } = await askProvider(url, { headers: { ...headers, 'user-agent': 'muster' } });
  if (status === 401) throw new Rejection(401, 'the login was refused');
  if (status !== 200) throw new Error(`the question for the workspace's region got ${status}`);
  const all = Array.isArray(fields.accounts) ? fields.accounts.map(objectOf) : [];
  const account = all.find(({ id }) => id === headers['chatgpt-account-id']);
  if (!account) throw new Rejection(401, "the login's workspace is not among the account's");
  const [origin, region] = [constraint(account.workspace_backend_origin), constraint(account.account_routing_override)];
  if (origin && !origin.startsWith('https://')) throw new Error("the workspace's address is not https");
  return { keys, origin, headers: { ...headers, ...(region && { 'x-openai-account-routing-override': region }) } };
}

export function withRouting(authorize: Upstream['authorize'], logins: Logins): Upstream['authorize'] {
  const route = (login: Authorization): Promise<Authorization> =>
    logins.fetched(login.keys.join(), async () => logins.shortLived(await routed(login)))(undefined);
  return async (request, refused) => {
    const login = await authorize(request, refused);
    if (!login.headers['chatgpt-account-id']) return login;
    return route(login).catch(async (error) => {
      if (refused || statusOf(error) !== 401) throw error;
      return route(await authorize(request, login));
    });
  };
}

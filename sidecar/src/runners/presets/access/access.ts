// How a CLI in a sandbox reaches its model without having its key.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { AttemptFailure } from '../../../attempt/attempt-failure.js';
import { isSecretName } from '../../../output/secrets.js';
import { realKeys } from '../../../sandbox/network/blanking.js';
import type { Provider, ProviderRequest, Upstream } from '../../../sandbox/network/provider.js';
import type { Logins } from './logins.js';

export type Variables = Record<string, string>;

/** What the CLI has in place of a key. */
export const PLACEHOLDER = 'muster-keeps-the-key-outside';

/** The runner, as it is outside. Nothing here comes from a task. */
export interface Outside {
  env: Variables;
  args: readonly string[];
  logins: Logins;
}

export interface Access {
  upstream: Upstream;
  /** Laid over the environment inside. */
  env: Variables;
  /** Set inside, unless they are set already. */
  defaultEnv?: Variables;
  /** The variables that would lead the CLI elsewhere. Those of them that are secrets are withheld in any case. */
  withheld: RegExp;
  /** The CLI's own variables. */
  own: RegExp;
  /** Further variables that hold its keys. */
  keyVariables?: string[];
  /** By their paths in the fresh home. */
  files: Record<string, string | undefined>;
  unneededHosts?: string[];
}

export const isOn = (value: string = ''): boolean => !/^(?:0|false|no|off)?$/i.test(value.trim());

export function notSignedIn(message: string): AttemptFailure {
  return new AttemptFailure('auth_failed', message, { from_preset: true });
}

/** Sends the routes that match to `base`, which the setting `name` gave. */
export function routesTo(base: string, name: string, routes: RegExp): Upstream['locate'] {
  if (!/^https?:\/\//i.test(base) || !URL.canParse(base)) throw notSignedIn(`${name} is not an http or https address.`);
  return (route) => {
    if (!routes.test(route)) return undefined;
    const url = new URL(base);
    url.pathname = url.pathname.replace(/\/+$/, '') + route.slice(route.indexOf(' ') + 1);
    return url;
  };
}

/** Adds headers of the user's own, any of which may be a key. */
export function withHeaders(upstream: Upstream, pairs: [string, string][]): Upstream {
  const headers = Object.fromEntries(pairs.map(([name, value]) => [name.trim().toLowerCase(), value.trim()]));
  const keys = Object.entries(headers)
    .filter(([name]) => isSecretName(name.replaceAll('-', '_')))
    .map(([, value]) => value.replace(/^(?:Bearer|Basic) /i, ''));
  return {
    locate: upstream.locate,
    async authorize(request, refused): ReturnType<Upstream['authorize']> {
      const given = await upstream.authorize(request, refused);
      return { ...given, headers: { ...given.headers, ...headers }, keys: [...given.keys, ...keys] };
    },
  };
}

/** Reads entries such as "X-Team: blue". */
export function headerPairs(entries: string[]): [string, string][] {
  return entries
    .filter((entry) => entry.includes(':'))
    .map((entry) => [entry.slice(0, entry.indexOf(':')), entry.slice(entry.indexOf(':') + 1)]);
}

/** Furnishes the attempt's home, and takes the keys out of its environment. */
export function providerOf(access: Access, { env, runnerEnv, home }: ProviderRequest): Provider {
  for (const [name, text] of Object.entries(access.files)) {
    if (text === undefined) continue;
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), text);
  }
  const isKey = (name: string): boolean =>
    (access.own.test(name) && isSecretName(name)) || Boolean(access.keyVariables?.includes(name));
  const keys = realKeys(Object.entries(runnerEnv).flatMap(([name, value]) => (isKey(name) ? value : [])));
  // A key may have been copied to a variable of any name.
  const kept = Object.entries({ ...access.defaultEnv, ...env }).filter(
    ([name, value]) => !isKey(name) && !access.withheld.test(name) && !keys.some((key) => value.includes(key)),
  );
  const { upstream, unneededHosts } = access;
  return { env: { ...Object.fromEntries(kept), ...access.env }, upstream, unneededHosts };
}

// Signs requests to Bedrock with AWS's Signature Version 4.
import { createHash, createHmac } from 'node:crypto';
import { parse } from 'jsonc-parser';
import type { Authorization, ModelRequest, Upstream } from '../../../sandbox/network/provider.js';
import type { Outside } from './access.js';
import type { Login } from './logins.js';
import { objectOf, textOf } from './user-files.js';

const digest = (data: string | Buffer): string => createHash('sha256').update(data).digest('hex');
const hmac = (key: string | Buffer, text: string): Buffer => createHmac('sha256', key).update(text).digest();

/** `keys` are the key's id, its secret, and a session's token if it has one. */
export function signed(
  { method, url, body }: ModelRequest,
  keys: string[],
  region: string,
  now: number,
): Authorization {
  const [id, secret, session] = keys;
  const time = new Date(now).toISOString().replace(/[:-]|\.\d+/g, '');
  const scope = [time.slice(0, 8), region, 'bedrock', 'aws4_request'];
  // In the order of their names.
  const headers = { host: url.host, 'x-amz-date': time, ...(session && { 'x-amz-security-token': session }) };
  const names = Object.keys(headers).join(';');
  const lines = Object.entries(headers).map(([name, value]) => `${name}:${value}\n`);
  const path = url.pathname.split('/').map(encodeURIComponent).join('/');
  const canonical = [method, path, url.search.slice(1), lines.join(''), names, digest(body)].join('\n');
  const key = scope.reduce<string | Buffer>(hmac, `AWS4${secret}`);
  const signature = hmac(key, ['AWS4-HMAC-SHA256', time, scope.join('/'), digest(canonical)].join('\n')).toString(
    'hex',
  );
  const authorization = `AWS4-HMAC-SHA256 Credential=${id}/${scope.join('/')}, SignedHeaders=${names}, Signature=${signature}`;
  return { headers: { ...headers, authorization }, keys };
}

/** From the variables, or else from the AWS CLI, which knows profiles, single sign-on and roles. */
async function findKeys({ env, logins }: Outside): Promise<Login> {
  const { AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: secret, AWS_SESSION_TOKEN: session } = env;
  if (id && secret) return { headers: {}, keys: session ? [id, secret, session] : [id, secret] };
  const printed = await logins.printedBy('aws', ['aws', 'configure', 'export-credentials', '--format', 'process'], env);
  const { AccessKeyId, SecretAccessKey, SessionToken, Expiration } = objectOf(parse(printed));
  const login = { headers: {}, keys: [AccessKeyId, SecretAccessKey, SessionToken].flatMap((key) => textOf(key) ?? []) };
  return textOf(Expiration) ? { ...login, expiresAt: Date.parse(String(Expiration)) } : logins.shortLived(login);
}

export function awsLogin(outside: Outside, region: string): Upstream['authorize'] {
  const { logins } = outside;
  const keys = logins.fetched('aws', () => findKeys(outside));
  return async (request, refused) => signed(request, (await keys(request, refused)).keys, region, logins.now());
}

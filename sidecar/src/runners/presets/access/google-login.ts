// Google's application default credentials, for Vertex AI.
import { createSign } from 'node:crypto';
import { join } from 'node:path';
import type { JsonObject } from '../../../../../shared/src/json-object.js';
import { Rejection } from '../../../sandbox/network/answers.js';
import type { Upstream } from '../../../sandbox/network/provider.js';
import type { Outside } from './access.js';
import { askProvider } from './ask-provider.js';
import { bearer, type Login } from './logins.js';
import { jsonAt, textOf } from './user-files.js';

const TOKEN_URL = 'https://oauth2.googleapis.com/token';
const SCOPE = 'https://www.googleapis.com/auth/cloud-platform';

export function vertexOrigin(location: string): string {
  if (location === 'us' || location === 'eu') return `https://aiplatform.${location}.rep.googleapis.com`;
  return `https://${location === 'global' ? '' : `${location}-`}aiplatform.googleapis.com`;
}

/** What to ask for a token with. Nothing for the kinds of credentials that are left to gcloud. */
function grantFor(file: JsonObject, audience: string, now: number): JsonObject | undefined {
  const { type, client_id, client_secret, refresh_token, client_email, private_key } = file;
  if (type === 'authorized_user') return { grant_type: 'refresh_token', client_id, client_secret, refresh_token };
  if (type !== 'service_account') return undefined;
  const iat = Math.floor(now / 1_000);
  const claims = { iss: client_email, scope: SCOPE, aud: audience, iat, exp: iat + 3_600 };
  const parts = [{ alg: 'RS256', typ: 'JWT' }, claims];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
  const signature = createSign('RSA-SHA256').update(signed).sign(String(private_key), 'base64url');
  return { grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer', assertion: `${signed}.${signature}` };
}

async function redeem(grant: JsonObject, url: URL, now: number): Promise<Login> {
  const headers = { 'content-type': 'application/x-www-form-urlencoded' };
  const form = new URLSearchParams(grant as Record<string, string>);
  const { status, fields } = await askProvider(url, { method: 'POST', headers }, form.toString());
  const { access_token, expires_in = 3_600 } = fields;
  if (typeof access_token === 'string') return bearer(access_token, now + Number(expires_in) * 1_000);
  const isRefusal = status === 400 || status === 401;
  throw new Rejection(isRefusal ? 401 : 502, `${url.host} gave no token, but answered ${status}`);
}

export function googleLogin({ env, logins }: Outside): Upstream['authorize'] {
  const folder = env.CLOUDSDK_CONFIG || join(env.HOME ?? '/', '.config', 'gcloud');
  const path = env.GOOGLE_APPLICATION_CREDENTIALS || join(folder, 'application_default_credentials.json');
  return logins.fetched(path, async () => {
    const file = jsonAt(path);
    const url = textOf(file.token_uri) ?? TOKEN_URL;
    const grant = grantFor(file, url, logins.now());
    const gcloud = ['gcloud', 'auth', 'application-default', 'print-access-token'];
    const login = grant
      ? await redeem(grant, new URL(url), logins.now())
      : logins.shortLived(bearer(await logins.printedBy('gcloud', gcloud, env)));
    const payer = env.GOOGLE_CLOUD_QUOTA_PROJECT || textOf(file.quota_project_id);
    return payer ? { ...login, headers: { ...login.headers, 'x-goog-user-project': payer } } : login;
  });
}

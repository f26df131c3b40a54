import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { Webhook as Signer } from 'standardwebhooks';
import { VERSION } from '../../../shared/src/node/version.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import type { Webhook } from '../settings.js';

export const DELIVERY_TIMEOUT_MS = 15_000;
/** No message is kept for longer. */
const LONGEST_RETRY_AFTER_MS = 86_400_000;

/** Why a message was not taken. */
export interface Failure {
  reason: string;
  status?: number;
  /** How long the receiver asked to be left alone. */
  retryAfterMs?: number;
}

/** Every form of an HTTP date is in GMT, though the oldest does not say so. */
function parseHttpDate(text: string | undefined = ''): number {
  return /^[a-z]{3}/i.test(text) ? Date.parse(text.endsWith('GMT') ? text : `${text} GMT`) : Number.NaN;
}

/** `Retry-After` is seconds or a date. A date counts from the receiver's own `Date`, since its clock may differ. */
function retryAfterMs({ headers }: IncomingMessage, now: number): number | undefined {
  const asked = headers['retry-after'] ?? '';
  const ms = /^\d+(\.\d+)?$/.test(asked)
    ? Math.ceil(Number(asked) * 1000)
    : parseHttpDate(asked) - (parseHttpDate(headers.date) || now);
  return ms > 0 ? Math.min(ms, LONGEST_RETRY_AFTER_MS) : undefined;
}

function failureOf(response: IncomingMessage, now: number): Failure | undefined {
  const status = response.statusCode ?? 0;
  if (status >= 200 && status < 300) return undefined;
  const advice = status >= 300 && status < 400 ? '; a redirect is not followed, so set the new url' : '';
  return { reason: `it answered ${status}${advice}`, status, retryAfterMs: retryAfterMs(response, now) };
}

function signerOf(secret: string, index: number): Signer {
  try {
    return secret.startsWith('whsec_') ? new Signer(secret) : new Signer(secret, { format: 'raw' });
  } catch {
    throw new UserError(`webhooks[${index}].secret: what follows "whsec_" must be base64`);
  }
}

/** One address that takes webhooks. */
export class Receiver {
  readonly url: string;
  /** For the log: the rest of an address often holds a secret. */
  readonly origin: string;
  readonly format: Webhook['format'];
  private readonly signer: Signer | undefined;

  /** Throws a `UserError` for a secret that cannot sign. */
  constructor({ url, secret, format }: Webhook, index: number) {
    this.url = url;
    this.origin = new URL(url).origin;
    this.format = format;
    this.signer = secret === undefined ? undefined : signerOf(secret, index);
  }

  /** Resolves to why the message was not taken, or to nothing if it was. A redirect is not followed. */
  post(id: string, payload: string, now: number, signal: AbortSignal): Promise<Failure | undefined> {
    const headers = {
      'content-type': this.format === 'text' ? 'text/plain; charset=utf-8' : 'application/json',
      'user-agent': `muster/${VERSION}`,
      'webhook-id': id,
      'webhook-timestamp': Math.floor(now / 1000),
      ...(this.signer && { 'webhook-signature': this.signer.sign(id, new Date(now), payload) }),
    };
    const send = this.origin.startsWith('https:') ? httpsRequest : httpRequest;
    return new Promise((resolve) => {
      const request = send(this.url, { method: 'POST', headers, signal }, (response) => {
        resolve(failureOf(response, now));
        response.resume();
      });
      const deadline = setTimeout(() => request.destroy(new Error('it did not answer in time')), DELIVERY_TIMEOUT_MS);
      request.on('error', (error) => resolve({ reason: messageOf(error) }));
      request.on('close', () => {
        clearTimeout(deadline);
        // An answer that switches protocols closes the request with neither a response nor an error.
        resolve({ reason: 'it closed the connection' });
      });
      request.end(payload);
    });
  }
}

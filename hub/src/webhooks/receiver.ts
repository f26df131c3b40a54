import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { Webhook as Signer } from 'standardwebhooks';
import { VERSION } from '../../../shared/src/node/version.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import type { Webhook } from '../settings.js';

export const DELIVERY_TIMEOUT_MS = 10_000;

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
  private readonly signer: Signer;

  /** Throws a `UserError` for a secret that cannot sign. */
  constructor({ url, secret }: Webhook, index: number) {
    this.url = url;
    this.origin = new URL(url).origin;
    this.signer = signerOf(secret, index);
  }

  /** Resolves to why the message was not taken, or to nothing if it was. A redirect is not followed. */
  post(id: string, payload: string, now: number, signal: AbortSignal): Promise<string | undefined> {
    const headers = {
      'content-type': 'application/json',
      'user-agent': `muster/${VERSION}`,
      'webhook-id': id,
      'webhook-timestamp': Math.floor(now / 1000),
      'webhook-signature': this.signer.sign(id, new Date(now), payload),
    };
    const send = this.origin.startsWith('https:') ? httpsRequest : httpRequest;
    return new Promise((resolve) => {
      const request = send(this.url, { method: 'POST', headers, signal }, (response) => {
        const status = response.statusCode ?? 0;
        resolve(status >= 200 && status < 300 ? undefined : `it answered ${status}`);
        response.resume();
      });
      const deadline = setTimeout(() => request.destroy(new Error('it did not answer in time')), DELIVERY_TIMEOUT_MS);
      request.on('error', (error) => resolve(messageOf(error)));
      request.on('close', () => {
        clearTimeout(deadline);
        // An answer that switches protocols closes the request with neither a response nor an error.
        resolve('it closed the connection');
      });
      request.end(payload);
    });
  }
}

import { createReadStream, statSync } from 'node:fs';
import { type IncomingMessage, request as plainRequest } from 'node:http';
import { request as secureRequest } from 'node:https';
import { pathToHub, proxyRefusal } from '../../../shared/src/node/proxy.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { Credentials } from './credentials.js';
import type { ArtifactSource } from './hub-api.js';

const IDLE_MS = 60_000;
const LONGEST_PROBLEM = 64 * 1024;
const PROXY_REFUSALS = [403, 407, 502, 503, 504];

export interface HttpCall {
  url: URL;
  credentials: Credentials;
  signal: AbortSignal;
  headers?: Record<string, string>;
  /** Makes the call a PUT. */
  body?: ArtifactSource;
}

export function isHubsProblem({ headers }: IncomingMessage): boolean {
  return headers['content-type'] === 'application/problem+json';
}

/** A proxy that forwards a request answers in the hub's place when it will not, or cannot, pass it on. */
function isProxyRefusal(response: IncomingMessage): boolean {
  return !isHubsProblem(response) && PROXY_REFUSALS.includes(response.statusCode ?? 0);
}

/** One request to the hub. Unlike `fetch`, `node:https` can be given a private CA and a proxy. */
export function sendRequest({ url, credentials, signal, headers, body }: HttpCall): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const size = body && ('file' in body ? statSync(body.file).size : body.bytes.length);
    const { agent, via } = pathToHub(url, { ca: credentials.ca });
    const request = (url.protocol === 'https:' ? secureRequest : plainRequest)(url, {
      method: body ? 'PUT' : 'GET',
      headers: {
        ...headers,
        authorization: credentials.authorization(),
        ...(body && {
          'content-type': ('type' in body && body.type) || 'application/octet-stream',
          'content-length': size,
        }),
      },
      agent,
      ca: credentials.ca,
      timeout: IDLE_MS,
      signal,
    });
    request.on('response', (response) => {
      const isForwarded = agent !== undefined && url.protocol === 'http:';
      if (isForwarded && isProxyRefusal(response)) request.destroy(proxyRefusal(response.statusCode ?? 0));
      else resolve(response);
    });
    // The error keeps its code and path, by which callers tell its kind.
    request.on('error', (error) => reject(via ? Object.assign(error, { message: messageOf(error) + via }) : error));
    request.on('timeout', () => request.destroy(new Error('the hub stopped answering')));
    if (body && 'file' in body && size) {
      const file = createReadStream(body.file, { end: size - 1 });
      file.on('error', (error) => request.destroy(error)).pipe(request);
      request.on('close', () => file.destroy());
    } else request.end(body && 'bytes' in body ? body.bytes : undefined);
  });
}

/** The `detail` of a problem body, or else the status. */
export async function problemDetail(response: IncomingMessage): Promise<string> {
  const fallback = `HTTP ${response.statusCode}`;
  try {
    let body = '';
    for await (const piece of response.setEncoding('utf8')) {
      body += piece;
      if (body.length > LONGEST_PROBLEM) return fallback;
    }
    const { detail } = JSON.parse(body);
    return typeof detail === 'string' ? detail : fallback;
  } catch {
    return fallback;
  }
}

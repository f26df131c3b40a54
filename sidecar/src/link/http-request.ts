import { createReadStream, statSync } from 'node:fs';
import { type IncomingMessage, request as plainRequest } from 'node:http';
import { request as secureRequest } from 'node:https';
import type { Credentials } from './credentials.js';
import type { ArtifactSource } from './hub-api.js';

const IDLE_MS = 60_000;
const LONGEST_PROBLEM = 64 * 1024;

export interface HttpCall {
  url: URL;
  credentials: Credentials;
  signal: AbortSignal;
  headers?: Record<string, string>;
  /** Makes the call a PUT. */
  body?: ArtifactSource;
}

/** One request to the hub. Unlike `fetch`, `node:https` can be given a private CA. */
export function sendRequest({ url, credentials, signal, headers, body }: HttpCall): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const size = body && ('file' in body ? statSync(body.file).size : body.bytes.length);
    const request = (url.protocol === 'https:' ? secureRequest : plainRequest)(url, {
      method: body ? 'PUT' : 'GET',
      headers: {
        ...headers,
        authorization: credentials.authorization(),
        ...(body && { 'content-type': 'application/octet-stream', 'content-length': size }),
      },
      ca: credentials.ca,
      timeout: IDLE_MS,
      signal,
    });
    request.on('response', resolve).on('error', reject);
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

import { type IncomingMessage, request as plainRequest } from 'node:http';
import { type RequestOptions, request as secureRequest } from 'node:https';
import { Readable } from 'node:stream';
import { Rejection } from './answers.js';

const CONNECT_WITHIN_MS = 30_000;
/** A model may think for long before its first word. */
const SILENCE_MS = 30 * 60_000;

/** Sends one request, and gives the answer once its headers have come. It follows no redirect. */
export function exchange(url: URL, options: RequestOptions, body: Readable | Buffer): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const send = url.protocol === 'https:' ? secureRequest : plainRequest;
    const request = send(url, { ...options, timeout: CONNECT_WITHIN_MS }, resolve);
    // This takes the place of the first once it has connected.
    request.setTimeout(SILENCE_MS, () => request.destroy(new Rejection(504, `${url.host} did not answer`)));
    request.on('error', reject).on('close', () => reject(new Error(`${url.host} closed the connection`)));
    if (body instanceof Readable) body.pipe(request);
    else request.end(body);
  });
}

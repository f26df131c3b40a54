import type { RequestOptions } from 'node:https';
import { json } from 'node:stream/consumers';
import type { JsonObject } from '../../../../../shared/src/json-object.js';
import { pathToHub } from '../../../../../shared/src/node/proxy.js';
import { exchange } from '../../../sandbox/network/exchange.js';
import { objectOf } from './user-files.js';

const ANSWER_WITHIN_MS = 30_000;

/** A request of the sidecar's own, through the machine's proxy. An answer that is no JSON object has no fields. */
export async function askProvider(
  url: URL,
  options: Pick<RequestOptions, 'method' | 'headers'>,
  body = '',
): Promise<{ status: number | undefined; fields: JsonObject }> {
  const { agent } = pathToHub(url, { name: url.host });
  const signal = AbortSignal.timeout(ANSWER_WITHIN_MS);
  const answer = await exchange(url, { ...options, agent, signal }, Buffer.from(body));
  return { status: answer.statusCode, fields: objectOf(await json(answer).catch(() => undefined)) };
}

import { type Agent, type IncomingMessage, Agent as PlainAgent, type ServerResponse } from 'node:http';
import { Agent as SecureAgent } from 'node:https';
import { pipeline } from 'node:stream/promises';
import { pathToHub } from '../../../../shared/src/node/proxy.js';
import { endToEnd, Rejection, reasonOf, statusOf } from './answers.js';
import { blanked, blanking } from './blanking.js';
import { exchange } from './exchange.js';
import type { Authorization, ModelRequest, Upstream } from './provider.js';
import type { Refusals } from './refusals.js';

/** Of all an attempt's requests together. A body is kept, since it may have to be signed, or sent again. */
const MOST_HELD_BYTES = 64 * 1024 * 1024;
/** Less than servers commonly allow, so that a connection is not reused just as they close it. */
const IDLE_MS = 4_000;

/** No route's pattern sees a path that a server could read as another. */
const PLAIN_PATH = /^(?:\/\w(?:[\w.:@[\]-]|%3A|%2F|%40)*)+$/i;
/** A query can name another key, or another method. */
const PLAIN_QUERY = /^(?:beta=true|alt=sse|client_version=[\w.+-]{1,40}|type=SYSTEM_DEFINED)?$/;
/** Those that name who asks, or who pays, or that could turn the request into another. */
const NOT_THE_TASKS = new RegExp(
  '^(?:authorization|cookie|(?:x-(?:goog-)?)?api-key|x-amz-.*|x-goog-user-project|chatgpt-account-id|x-openai-account-.*|' +
    'openai-(?:organization|project)|forwarded|x-forwarded-.*|x-(?:http-)?method.*|x-(?:original|rewrite)-.*|range)$',
);

/** Passes one attempt's requests to its model, with the key that the attempt never has. */
export class Gateway {
  private readonly agents = new Map<string, Agent>();
  private heldBytes = 0;

  constructor(
    private readonly upstream: Upstream | undefined,
    private readonly refusals: Pick<Refusals, 'note'>,
  ) {}

  /** `address` is the path and the query, below the gateway's own. */
  async serve(address: string, request: IncomingMessage, response: ServerResponse, signal: AbortSignal): Promise<void> {
    const { method = '' } = request;
    const { upstream, url } = this.locate(method, address);
    const chunks: Buffer[] = [];
    let bytes = 0;
    let keys: string[] = [];
    try {
      for await (const chunk of request.iterator({ destroyOnReturn: false })) {
        bytes += chunk.length;
        this.heldBytes += chunk.length;
        if (bytes > MOST_HELD_BYTES) throw new Rejection(413, 'request too large');
        if (this.heldBytes > MOST_HELD_BYTES) throw new Rejection(503, 'too many large requests are open');
        chunks.push(chunk);
      }
      const asked = { method, url, body: Buffer.concat(chunks.splice(0)) };
      const send = (authorization: Authorization): Promise<IncomingMessage> => {
        keys = [...keys, ...authorization.keys];
        return this.send(asked, request, authorization, signal);
      };
      const first = await upstream.authorize(asked);
      let answer = await send(first);
      const second = answer.statusCode === 401 ? await upstream.authorize(asked, first) : first;
      if (second.keys.join() !== first.keys.join()) {
        answer.destroy();
        answer = await send(second);
      }
      await relay(answer, response, keys);
    } catch (error) {
      throw new Rejection(statusOf(error), blanked(`The sandbox's gateway to ${url.host}: ${reasonOf(error)}`, keys));
    } finally {
      this.heldBytes -= bytes;
    }
  }

  close(): void {
    for (const agent of this.agents.values()) agent.destroy();
  }

  private locate(method: string, address: string): { upstream: Upstream; url: URL } {
    const { upstream } = this;
    const [, path = '', query = ''] = /^([^?]*)\??(.*)$/.exec(address) ?? [];
    const isPlain = PLAIN_PATH.test(path) && !/\.\.|%2F[.%]/i.test(path);
    const url = isPlain && PLAIN_QUERY.test(query) && upstream?.locate(`${method} ${path}`);
    if (upstream && url) {
      url.search = [url.search, query].filter(Boolean).join('&');
      return { upstream, url };
    }
    const named = isPlain ? `${method} ${path.slice(0, 100)}` : 'a request';
    const line = `The sandbox's gateway refused ${named}: it passes on only requests to a model.`;
    // The CLIs look for optional things with GET and HEAD.
    if (method !== 'GET' && method !== 'HEAD') this.refusals.note(line);
    throw new Rejection(404, line);
  }

  private send(
    { method, url, body }: ModelRequest,
    { headers: given }: IncomingMessage,
    authorization: Authorization,
    signal: AbortSignal,
  ): Promise<IncomingMessage> {
    signal.throwIfAborted();
    // A key could not be found in an answer that is compressed.
    const own = { 'accept-encoding': 'identity', 'content-length': String(body.length) };
    const headers = { ...endToEnd(given, NOT_THE_TASKS), ...own, ...authorization.headers };
    const target = authorization.origin ? new URL(url.pathname + url.search, authorization.origin) : url;
    return exchange(target, { method, headers, agent: this.agentFor(target), signal }, body);
  }

  private agentFor(url: URL): Agent {
    const Direct = url.protocol === 'https:' ? SecureAgent : PlainAgent;
    const agent =
      this.agents.get(url.origin) ??
      pathToHub(url, { name: url.host }).agent ??
      new Direct({ keepAlive: true, timeout: IDLE_MS });
    this.agents.set(url.origin, agent);
    return agent;
  }
}

async function relay(answer: IncomingMessage, response: ServerResponse, keys: string[]): Promise<void> {
  const { statusCode = 502, headers } = answer;
  if (statusCode >= 300 && statusCode < 400) throw new Error('it answered with a redirect, which is not followed');
  if ((headers['content-encoding'] ?? 'identity') !== 'identity') throw new Error('it compressed its answer unasked');
  const passed = Object.entries(endToEnd(headers, /^set-cookie$/));
  response.writeHead(statusCode, Object.fromEntries(passed.map(([name, value]) => [name, blanked(`${value}`, keys)])));
  response.flushHeaders();
  await pipeline(answer, blanking(keys), response);
}

/// <reference types="node" />
import type { Agent, ClientRequest, IncomingMessage } from 'node:http';
import type { HubPath } from '../src/node/proxy.js';
import type { Answer, Body, Exchange, Transport } from './transport.js';

/**
 * A request that crosses the server's closing of an idle socket fails with no way to know whether it arrived.
 * Servers and proxies keep one for 5s at the least, so the client gives it up first.
 */
const IDLE_SOCKET_MS = 4_000;

function readText(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const pieces: Buffer[] = [];
    response.on('data', (piece: Buffer) => pieces.push(piece));
    response.on('end', () => resolve(Buffer.concat(pieces).toString()));
    response.on('error', reject);
  });
}

function answerOf(response: IncomingMessage): Answer {
  let pieces: AsyncIterator<Buffer, undefined> | undefined;
  return {
    status: response.statusCode ?? 0,
    text: () => readText(response),
    async read(): Promise<Uint8Array | undefined> {
      pieces ??= response[Symbol.asyncIterator]();
      return (await pieces.next()).value;
    },
  };
}

export function exchangeOf(request: ClientRequest, body: Body | undefined): Exchange {
  const answered = new Promise<Answer>((resolve, reject) => {
    request.on('response', (response) => resolve(answerOf(response)));
    request.on('error', reject);
  });
  request.end(body);
  return { answered, abort: () => request.destroy() };
}

/** Keeps connections alive, and is much quicker than Node's `fetch`. */
function httpTransport(url: URL, ca: string | undefined, proxyAgent?: Agent): Transport {
  const { protocol, port } = url;
  const http = process.getBuiltinModule(
    protocol === 'https:' ? 'node:https' : 'node:http',
  ) as typeof import('node:https');
  const agent = proxyAgent ?? new http.Agent({ keepAlive: true, timeout: IDLE_SOCKET_MS });
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const prefix = url.pathname.replace(/\/$/, '');
  let lastSentAt = 0;

  return (method, path, headers, body) => {
    const now = performance.now();
    // The agent's own timers run late in a process that was blocked or asleep.
    if (now - lastSentAt > IDLE_SOCKET_MS) {
      for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
    }
    lastSentAt = now;
    return exchangeOf(http.request({ agent, ca, protocol, host, port, method, path: prefix + path, headers }), body);
  };
}

async function findPath(url: URL, ca: string | undefined): Promise<HubPath> {
  // In a variable, so that no bundler follows it into Node's modules.
  const file = '../src/node/proxy.js';
  const proxy: typeof import('../src/node/proxy.js') | undefined = await import(
    /* @vite-ignore */ /* webpackIgnore: true */ file
  ).catch(() => undefined);
  return (
    proxy?.pathToHub(url, { keepAlive: true, ca }) ?? { via: ' (direct, since a bundled muster/client uses no proxy)' }
  );
}

/** Holds requests back, in their order, until the code for proxies has loaded. */
function proxiedTransport(url: URL, ca: string | undefined): Transport {
  const ready = findPath(url, ca).then(({ agent, via }) => {
    transport.via = via;
    return httpTransport(url, ca, agent);
  });
  const transport: Transport = (...request) => {
    let exchange: Exchange | undefined;
    let isAborted = false;
    const answered = ready.then((send) => {
      if (isAborted) throw new Error('the request was aborted');
      exchange = send(...request);
      return exchange.answered;
    });
    const abort = (): void => {
      isAborted = true;
      exchange?.abort();
    };
    return { answered, abort };
  };
  return transport;
}

/** Outside Node there is none. Node's modules are looked up at run time, so that a browser bundle never sees them. */
export function nodeTransport(hub: string, ca?: string): Transport | undefined {
  if (!globalThis.process?.getBuiltinModule) return undefined;
  const { http_proxy, HTTP_PROXY, https_proxy, HTTPS_PROXY } = process.env;
  const mayHaveProxy = http_proxy || HTTP_PROXY || https_proxy || HTTPS_PROXY;
  return (mayHaveProxy ? proxiedTransport : httpTransport)(new URL(hub), ca);
}

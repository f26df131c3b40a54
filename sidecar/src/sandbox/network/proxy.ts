// The proxy of one attempt: tunnels, and plain requests that name their host.
import { type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { pathToHub } from '../../../../shared/src/node/proxy.js';
import { canonicalHost, portNumber, ruleText } from '../../settings/host-rule.js';
import { type Target, targetOf } from './allow-list.js';
import { endToEnd, Rejection, reasonOf, statusOf } from './answers.js';
import type { Dialer } from './dialer.js';
import { exchange } from './exchange.js';

export const TUNNEL_OPEN = 'HTTP/1.1 200 Connection established\r\n\r\n';

/** What a CONNECT asks for. */
export function tunnelTarget(authority: string): Target | undefined {
  const [, hostText = '', portText = ''] = /^(.+):(\d+)$/.exec(authority) ?? [];
  const [host, port] = [canonicalHost(hostText), portNumber(portText)];
  return host && port ? { host, port } : undefined;
}

function whenClosed(stream: Duplex): AbortSignal {
  const closed = new AbortController();
  stream.once('close', () => closed.abort());
  return closed.signal;
}

export function refuseTunnel(near: Duplex, error: unknown): void {
  const [status, body] = [statusOf(error), `${reasonOf(error)}\n`];
  const headers = `connection: close\r\ncontent-length: ${Buffer.byteLength(body)}`;
  near.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${body}`, () => near.destroy());
}

/** Joins `near` to `target`, after `greeting`. Either end may stop sending while the other goes on. */
export async function tunnel(near: Duplex, target: Target, dialer: Dialer, greeting = ''): Promise<void> {
  const far = await dialer.dial(target, whenClosed(near));
  far.on('error', () => near.destroy());
  if (near.destroyed) return void far.destroy();
  near.on('close', () => (near.readableEnded && near.writableFinished ? far.destroySoon() : far.destroy()));
  if (greeting) near.write(greeting);
  near.pipe(far).pipe(near);
}

export async function forward(
  url: URL,
  request: IncomingMessage,
  response: ServerResponse,
  dialer: Dialer,
  signal: AbortSignal,
): Promise<void> {
  const target = /^https?:$/.test(url.protocol) && targetOf(url);
  if (!target) throw new Rejection(400, 'the proxy takes only http and https addresses');
  const way = await dialer.wayTo(target, url.protocol);
  signal.throwIfAborted();
  // Built anew, so that the host which is asked is the one that was checked, whatever the header `host` says.
  const checked = new URL(`${url.protocol}//${ruleText(target)}`);
  const framing = request.headers['transfer-encoding'] ? { 'transfer-encoding': 'chunked' } : {};
  const answer = await exchange(
    Object.assign(checked, { pathname: url.pathname, search: url.search }),
    {
      method: request.method,
      headers: { ...endToEnd(request.headers), ...framing },
      ...(way.proxy
        ? { agent: pathToHub(checked, { name: checked.host }).agent }
        : { agent: false, lookup: way.lookup }),
      signal,
    },
    request,
  );
  response.writeHead(answer.statusCode ?? 502, endToEnd(answer.headers));
  await pipeline(answer, response);
}

// The way to a hub through the proxy that the environment names.
import type { Agent, ClientRequest } from 'node:http';
import type { Socket } from 'node:net';
import { unescape as decode } from 'node:querystring';
import { checkServerIdentity, type PeerCertificate, rootCertificates } from 'node:tls';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { messageOf } from '../problem.js';
import { chooseProxy } from './proxy-choice.js';

export interface ProxyOptions {
  /** A WebSocket needs a tunnel even to an `http:` address. */
  tunnel?: boolean;
  keepAlive?: boolean;
  /** Private authorities, which may also have signed the certificate of a proxy that speaks TLS. */
  ca?: string | string[];
  /** What a refusal calls the target, if it is not the hub. */
  name?: string;
}

export interface HubPath {
  /** Nothing for a direct connection. */
  agent?: Agent;
  /** To follow the words of a fault: it names the proxy, and never its user or password. Empty if there is none. */
  via: string;
}

const OPEN_WITHIN_MS = 30_000;

/** The proxy gave no way to the hub, so nothing was sent. */
class ProxyFault extends Error {
  readonly code = 'ERR_PROXY';
}

export function proxyRefusal(status: number, name: string = 'the hub'): Error {
  const advice =
    status === 407 ? 'check the user and password in its address' : `if ${name} needs no proxy, add it to NO_PROXY`;
  return new ProxyFault(`the proxy answered ${status}; ${advice}`);
}

/**
 * The libraries wait for a silent proxy for ever, and until they have a socket a request that is destroyed does not
 * end. This bounds the wait, and ends it with the request.
 */
async function openBounded(request: ClientRequest, open: (signal: AbortSignal) => Promise<Socket>): Promise<Socket> {
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), OPEN_WITHIN_MS);
  const { destroy } = request;
  request.destroy = (error?: Error): ClientRequest => {
    stop.abort();
    return destroy.call(request, error);
  };
  try {
    if (request.destroyed) stop.abort();
    return await open(stop.signal);
  } catch (error) {
    const reason = stop.signal.aborted ? 'it did not answer' : messageOf(error);
    throw new ProxyFault(`the proxy failed: ${reason}`);
  } finally {
    clearTimeout(timer);
    request.destroy = destroy;
  }
}

type ForwardArguments = Parameters<HttpProxyAgent<string>['connect']>;

/** Hands each request to the proxy, as curl does for `http:`. Many proxies open tunnels to port 443 only. */
class ForwardingAgent extends HttpProxyAgent<string> {
  override connect(...[request, options]: ForwardArguments): Promise<Socket> {
    return openBounded(request, (signal) => {
      Object.assign(this.connectOpts, { signal });
      return super.connect(request, options);
    });
  }
}

class TunnelAgent extends HttpsProxyAgent<string> {
  targetName?: string;

  override async connect(
    request: ClientRequest,
    options: Parameters<HttpsProxyAgent<string>['connect']>[1],
  ): Promise<Socket> {
    // The library would check the certificate of a hub that is given by its IP address against the proxy's name.
    const identity = {
      checkServerIdentity: (_name: string, certificate: PeerCertificate) =>
        checkServerIdentity(options.host ?? '', certificate),
    };
    let status = 0;
    request.once('proxyConnect', ({ statusCode }) => {
      status = statusCode;
    });
    const socket = await openBounded(request, (signal) => {
      Object.assign(this.connectOpts, { signal });
      return super.connect(request, { ...options, ...identity });
    });
    if (status === 200) return socket;
    // The library would pass the proxy's refusal off as the hub's answer.
    socket.destroy();
    throw proxyRefusal(status, this.targetName);
  }
}

/** Reads `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` for an `http:` or `https:` address. */
export function pathToHub(target: URL, { tunnel, keepAlive, ca, name }: ProxyOptions = {}): HubPath {
  const proxy = chooseProxy(target);
  if (!proxy) return { via: '' };
  if (!proxy.url) return { via: ` (direct, since ${proxy.variable} is not the address of an http or https proxy)` };
  // The libraries get no address with a password in it, since they print theirs under DEBUG.
  const { origin, username, password } = proxy.url;
  const login = Buffer.from(`${decode(username)}:${decode(password)}`).toString('base64');
  const options = {
    keepAlive,
    headers: username || password ? { 'Proxy-Authorization': `Basic ${login}` } : {},
    ca: ca && [...rootCertificates, ca].flat(),
  };
  const Kind = tunnel || target.protocol === 'https:' ? TunnelAgent : ForwardingAgent;
  const agent = new Kind(origin, options);
  // The libraries would guess the protocol, and with it the default port, from the call stack.
  agent.protocol = target.protocol;
  if (agent instanceof TunnelAgent) agent.targetName = name;
  return { agent, via: ` (through the proxy ${origin} from ${proxy.variable})` };
}

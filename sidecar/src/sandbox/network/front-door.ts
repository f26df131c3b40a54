// One HTTP server for both the proxy and the gateway, since each bridge adds to the start of every command.
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { type Target, targetOf } from './allow-list.js';
import { answerWith, Rejection } from './answers.js';
import type { Dialer } from './dialer.js';
import type { Gateway } from './gateway.js';
import { EGRESS, GATEWAY_PATH } from './provider.js';
import { forward, refuseTunnel, TUNNEL_OPEN, tunnel, tunnelTarget } from './proxy.js';

/** A client may send many on one connection without waiting. */
const MOST_REQUESTS = 256;
const LIMITS = { maxHeaderSize: 32 * 1024, headersTimeout: 60_000, keepAliveTimeout: 120_000 };

/** Some clients ignore NO_PROXY, and ask the proxy for the gateway. */
const isHere = (target: Target | undefined): boolean => target?.host === EGRESS.host && target.port === EGRESS.port;

export function createFrontDoor(dialer: Dialer, gateway: Gateway): Server {
  /** By connection, what ends each of its requests. Node tells only the first in line that the connection has closed. */
  const open = new WeakMap<Duplex, Set<() => void>>();
  const reentered = new WeakSet<Duplex>();
  let requests = 0;

  async function serve(request: IncomingMessage, response: ServerResponse, signal: AbortSignal): Promise<void> {
    let { url: address = '' } = request;
    if (!address.startsWith('/')) {
      if (!URL.canParse(address)) throw new Rejection(400, 'that is not an address');
      const url = new URL(address);
      if (!isHere(targetOf(url))) return forward(url, request, response, dialer, signal);
      address = url.pathname + url.search;
    }
    if (!address.startsWith(`${GATEWAY_PATH}/`)) throw new Rejection(404, "this is the sandbox's proxy");
    return gateway.serve(address.slice(GATEWAY_PATH.length), request, response, signal);
  }

  function endingsOf(socket: Duplex): Set<() => void> {
    const endings = open.get(socket) ?? new Set();
    if (!open.has(socket)) socket.once('close', () => [...endings].map((end) => end()));
    open.set(socket, endings);
    return endings;
  }

  const server = createServer(LIMITS, (request, response) => {
    const { socket } = request;
    if (requests >= MOST_REQUESTS || socket.destroyed) return void socket.destroy();
    requests++;
    const ended = new AbortController();
    const endings = endingsOf(socket);
    const end = (): void => {
      if (!endings.delete(end)) return;
      requests--;
      ended.abort();
    };
    endings.add(end);
    response.once('close', end);
    serve(request, response, ended.signal).catch((error) => {
      // A client that is still sending would see a broken pipe, and not the reason.
      request.unpipe().resume();
      answerWith(response, error);
    });
  });

  return server.on('connect', ({ url = '' }: IncomingMessage, near: Duplex, head: Buffer) => {
    near.on('error', () => {});
    // A tunnel cannot share its connection with answers that are still to come.
    if (open.get(near)?.size) return void near.destroy();
    const target = tunnelTarget(url);
    if (!target || reentered.has(near)) return refuseTunnel(near, new Rejection(400, 'that is not a host and a port'));
    near.unshift(head);
    if (!isHere(target))
      return void tunnel(near, target, dialer, TUNNEL_OPEN).catch((error) => refuseTunnel(near, error));
    reentered.add(near);
    near.write(TUNNEL_OPEN);
    server.emit('connection', near);
  });
}

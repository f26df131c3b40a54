// Stands between sidecars and a hub, and notes what passes. The audit then knows what was acknowledged without asking.
import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import { type AddressInfo, connect, type Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { Receiver } from 'ws';
import type { SidecarMessage } from '../../shared/src/messages.js';
import { onCleanup } from '../support/index.js';

export interface Listener {
  said(agent: string, message: SidecarMessage): void;
  /** The hub has answered a PUT with success. */
  stored(path: string, body: Buffer, answer: Buffer): void;
}

async function forward(port: number, near: IncomingMessage, reply: ServerResponse, listener: Listener) {
  const { method, url: path = '', headers } = near;
  const body = await buffer(near);
  const far = request({ host: '127.0.0.1', port, method, path, headers, agent: false }).on('error', () => {});
  const [response] = (await once(far.end(body), 'response')) as [IncomingMessage];
  const answer = await buffer(response);
  const status = response.statusCode as number;
  if (method === 'PUT' && status < 300) listener.stored(path, body, answer);
  reply.writeHead(status, response.headers).end(answer);
}

function bridge(port: number, { url, headers }: IncomingMessage, near: Socket, listener: Listener) {
  const far = connect({ host: '127.0.0.1', port, noDelay: true });
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
  far.write(`GET ${url} HTTP/1.1\r\n${lines.join('')}\r\n`);
  let agent = '';
  const frames = new Receiver({ isServer: true }).on('error', () => {});
  frames.on('message', (frame: Buffer) => {
    for (const message of [JSON.parse(String(frame))].flat()) {
      if (message.type === 'hello') agent = message.name;
      listener.said(agent, message);
    }
  });
  for (const [from, to] of [
    [near, far],
    [far, near],
  ]) {
    from.on('error', () => {}).on('close', () => to.destroySoon());
    from.pipe(to);
  }
  // The receiver unmasks in place.
  near.on('data', (bytes) => frames.writable && frames.write(Buffer.from(bytes)));
}

export async function startTap({ port }: { port: number }, listener: Listener) {
  const server = createServer((near, reply) => forward(port, near, reply, listener).catch(() => reply.destroy()));
  server.on('upgrade', (upgrade, near) => bridge(port, upgrade, near as Socket, listener));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => server.close().closeAllConnections());
  return { port: (server.address() as AddressInfo).port };
}

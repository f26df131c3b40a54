/// <reference types="node" />
import type { IncomingMessage } from 'node:http';
import type { Answer, Transport } from './transport.js';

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

/**
 * Keeps connections alive, and is much quicker than Node's `fetch`. Outside Node there is none; the modules are
 * looked up at run time so that a browser bundle never sees them.
 */
export function nodeTransport(hub: string, ca?: string): Transport | undefined {
  if (!globalThis.process?.getBuiltinModule) return undefined;
  const url = new URL(hub);
  const http = process.getBuiltinModule(
    url.protocol === 'https:' ? 'node:https' : 'node:http',
  ) as typeof import('node:https');
  const agent = new http.Agent({ keepAlive: true, timeout: IDLE_SOCKET_MS, ca });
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
    const request = http.request({ agent, host, port: url.port, method, path: prefix + path, headers });
    const answered = new Promise<Answer>((resolve, reject) => {
      request.on('response', (response) => resolve(answerOf(response)));
      request.on('error', reject);
    });
    request.end(body);
    return { answered, abort: () => request.destroy() };
  };
}

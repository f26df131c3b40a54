// Answers one MCP message. The hub keeps no MCP session, so any hub of several takes any message.
import { createMcpHandler } from '@modelcontextprotocol/server';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { createClient } from '../../../../shared/client/index.js';
import type { Transport } from '../../../../shared/client/transport.js';
import { createMcpServer } from '../../../../shared/mcp/server.js';
import type { Backend } from '../../../../shared/mcp/tool.js';
import { Refusal } from '../../../../shared/src/problem.js';
import { tokenOf } from '../access.js';
import type { Services } from '../api.js';

/** Nothing connects to it: it fills the place of an address. */
const THIS_HUB = 'http://hub';

function webRequestOf({ headers }: FastifyRequest, signal: AbortSignal): Request {
  const ofProtocol = Object.entries(headers).filter(([name]) => name === 'accept' || name.startsWith('mcp-'));
  return new Request(`${THIS_HUB}/mcp`, {
    method: 'POST',
    headers: [['content-type', 'application/json'], ...ofProtocol.map(([name, value]) => [name, String(value)])],
    signal,
  });
}

/** Aborts when the caller's token is revoked, the hub stops or the caller goes, with a reason that it can read. */
function closingOf({ held }: Services, reply: FastifyReply): AbortSignal {
  const { signal } = held.hold(reply);
  const closing = new AbortController();
  const stopping = new Refusal('store_unavailable', 'this hub is stopping, and its tasks go on; call again shortly');
  const close = (): void => closing.abort(signal.reason instanceof Refusal ? signal.reason : stopping);
  if (signal.aborted) close();
  else signal.addEventListener('abort', close);
  return closing.signal;
}

export async function answerMessage(services: Services, reply: FastifyReply, transport: Transport): Promise<Buffer> {
  const { request } = reply;
  const backend: Backend = {
    withClient: (signal, work) => work(createClient({ hub: THIS_HUB, token: tokenOf(request), transport, signal })),
    closing: closingOf(services, reply),
  };
  // The tools never change, so there is nothing to subscribe to, and every answer has an end.
  const handler = createMcpHandler(() => createMcpServer(backend), {
    maxSubscriptions: 0,
    keepAliveMs: 0,
    onerror: (error) => services.logger.debug({ reason: error.message.slice(0, 500) }, 'refused an MCP message'),
  });
  const gone = new AbortController();
  if (reply.raw.destroyed) return Buffer.alloc(0);
  reply.raw.once('close', () => gone.abort());
  const response = await handler.fetch(webRequestOf(request, gone.signal), { parsedBody: request.body });
  const body = Buffer.from(await response.arrayBuffer());
  const type = response.headers.get('content-type');
  if (type) reply.type(type);
  reply.code(response.status);
  return body;
}

import type { FastifyReply, onRequestHookHandler } from 'fastify';
import { Refusal } from '../../../../shared/src/problem.js';
import { hubBusy } from '../../memory/share.js';
import type { Api, Services } from '../api.js';
import { notAnObject } from '../json-body.js';
import { innerTransports } from '../mcp/inner-transport.js';

const OF_A_WEB_PAGE = /^(https?:|null$)/i;

/**
 * MCP asks for this, against DNS rebinding. No page of the hub's calls the route, so no origin is allowed, and the hub
 * need not know its own names behind a proxy.
 */
const refuseWebPages: onRequestHookHandler = ({ headers: { origin = '' } }, _reply, done) =>
  done(OF_A_WEB_PAGE.test(origin) ? new Refusal('forbidden', '/mcp takes no request from a web page') : undefined);

/**
 * A tool's own requests need room too, and must not wait for the room of the message that waits for them. So that
 * moves among the streams, where it is cut off as a stalled reader is if others need the memory.
 */
function makeWayForTools({ request }: FastifyReply): void {
  const { bytes } = request.memory.room;
  const room = request.memory.forStream();
  if (!room.tryResize(bytes)) throw hubBusy();
  room.awaitPeer(() => request.raw.socket.destroy());
}

export function mcpRoutes(api: Api, services: Services): void {
  const transportFor = innerTransports((request, response) => api.routing(request, response));
  const options = { config: { role: 'read' }, onRequest: refuseWebPages } as const;

  api.post('/mcp', options, async (request, reply) => {
    // A list would be a batch, which MCP no longer has. Its answer would have no bound.
    if (typeof request.body !== 'object' || request.body === null || Array.isArray(request.body)) throw notAnObject();
    makeWayForTools(reply);
    // Most hubs never need the SDK.
    const { answerMessage } = await import('../mcp/exchange.js');
    return answerMessage(services, reply, transportFor(request.ip));
  });

  // By this a client learns that there is no stream to open and no session to end.
  api.route({
    ...options,
    method: ['GET', 'DELETE'],
    url: '/mcp',
    handler: (_request, reply) => reply.code(405).header('allow', 'POST').send(),
  });
}

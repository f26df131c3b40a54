import websocket from '@fastify/websocket';
import type { WebSocket } from 'ws';
import { LIMITS } from '../../../../shared/src/limits.js';
import { invalidRequest } from '../../../../shared/src/problem.js';
import { serveSidecar } from '../../gateway/websocket.js';
import type { Caller } from '../../tokens/tokens.js';
import type { Api, Services } from '../api.js';

function serve({ gateway, tokens }: Services, socket: WebSocket, caller: Caller): void {
  let name: string | undefined;
  const session = serveSidecar(gateway, socket, async (wanted) => {
    if (caller.role === 'agent' && caller.agent === null) await tokens.catchUp();
    if (!tokens.isValid(caller) || !tokens.mayActAs(caller, wanted)) return false;
    name = wanted;
    return true;
  });
  const stopWatching = tokens.onChange(() => {
    const refusal = tokens.refusalOf(caller);
    if (refusal) session.revoke(refusal.message);
    else if (name !== undefined && !tokens.mayActAs(caller, name)) session.revoke('another token is bound to its name');
  });
  socket.once('close', stopWatching);
}

/** The sidecars' socket. Its token is checked before the upgrade, and again whenever tokens change. */
export async function sidecarRoutes(api: Api, services: Services): Promise<void> {
  await api.register(websocket, {
    options: { maxPayload: LIMITS.frameBytes, perMessageDeflate: false, clientTracking: false, autoPong: false },
    // The gateway closes its own sockets, and hears of their errors.
    preClose: (done) => done(),
    errorHandler: (error) => services.logger.debug({ err: error }, "a sidecar's socket failed"),
  });
  api.route({
    method: 'GET',
    url: '/ws',
    config: { role: 'agent' },
    wsHandler: (socket, request) => serve(services, socket, request.caller),
    handler: () => {
      throw invalidRequest([{ path: '', message: 'this is a WebSocket; a proxy must pass on the Upgrade header' }]);
    },
  });
}

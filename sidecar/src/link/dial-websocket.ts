import { WebSocket } from 'ws';
import { LIMITS } from '../../../shared/src/limits.js';
import { pathToHub } from '../../../shared/src/node/proxy.js';
import { type Credentials, connectionFault } from './credentials.js';
import type { Dial, SocketFault } from './dial.js';
import { isHubsProblem, problemDetail } from './http-request.js';

const GRACEFUL_CLOSE_MS = 1_000;
const GOING_AWAY = 1001;

export function webSocketDial(credentials: Credentials): Dial {
  return (address, events) => {
    const { agent, via } = pathToHub(new URL(address), { tunnel: true, ca: credentials.ca });
    const socket = new WebSocket(new URL('ws', address.replace(/^http/, 'ws')), {
      headers: { authorization: credentials.authorization() },
      agent,
      ca: credentials.ca,
      maxPayload: LIMITS.frameBytes,
      perMessageDeflate: false,
    });
    let fault: SocketFault | undefined;
    // Bytes count as life, so a large frame on a slow link is not taken for silence.
    socket.on('upgrade', (response) => socket.once('open', () => response.socket.on('data', () => events.heard())));
    socket.on('open', () => events.opened());
    socket.on('message', (data) => events.frame(data.toString()));
    socket.on('unexpected-response', async (_request, response) => {
      const { statusCode: status } = response;
      const hint = status === 404 || status === 200 ? '; check the address, and that a proxy passes WebSockets on' : '';
      fault = { status, message: `the answer was HTTP ${status}${hint}` };
      // Whoever dials gives up on an answer that never ends.
      if (status === 401 && isHubsProblem(response)) fault.detail = await problemDetail(response);
      socket.terminate();
    });
    socket.on('error', (error) => {
      fault ??= { message: connectionFault(error) };
    });
    socket.on('close', (code, reason) => {
      const message = fault?.message ?? `the connection closed (${[code, String(reason)].join(' ').trim()})`;
      events.closed({ ...fault, message: message + via });
    });
    return {
      send: (frame) => socket.send(frame),
      close(graceful: boolean): void {
        if (!graceful || socket.readyState !== WebSocket.OPEN) {
          socket.terminate();
          return;
        }
        socket.close(GOING_AWAY, 'the sidecar is stopping');
        setTimeout(() => socket.terminate(), GRACEFUL_CLOSE_MS).unref();
      },
    };
  };
}

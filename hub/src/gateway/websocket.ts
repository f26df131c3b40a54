import type { WebSocket } from 'ws';
import type { Gateway } from './gateway.js';
import type { SidecarSocket } from './session.js';

const GOING_AWAY = 1001;
/** A peer that does not answer a close within this time is cut off. */
const CLOSE_GRACE_MS = 1_000;

function adapt(socket: WebSocket): SidecarSocket {
  return {
    get unsentBytes() {
      return socket.bufferedAmount;
    },
    send: (frame) => socket.send(frame),
    ping: () => socket.ping(),
    pause: () => socket.pause(),
    resume: () => socket.resume(),
    close: () => {
      socket.close(GOING_AWAY);
      setTimeout(() => socket.terminate(), CLOSE_GRACE_MS).unref();
    },
    destroy: () => socket.terminate(),
  };
}

/** Runs a session over a WebSocket whose token has been checked. */
export function serveSidecar(
  gateway: Gateway,
  socket: WebSocket,
  mayUseName: (name: string) => Promise<boolean>,
): { revoke(): void } {
  const session = gateway.accept(adapt(socket), mayUseName);
  socket.on('message', (data, isBinary) => {
    if (isBinary) session.refuse('invalid_message', 'Frames must be text');
    else session.receive(data.toString());
  });
  socket.on('ping', () => session.heard());
  socket.on('pong', () => session.heard());
  socket.on('error', () => session.close());
  socket.on('close', () => session.closed());
  // On a slow link a large frame takes longer than three heartbeats, and no pong can pass it. Its bytes count.
  (socket as { _socket?: NodeJS.EventEmitter })._socket?.on('data', () => session.heard());
  return { revoke: () => session.refuse('unauthorized', 'This token is no longer valid for this sidecar') };
}

import type { WebSocket } from 'ws';
import type { Gateway } from './gateway.js';
import type { SidecarSocket } from './session.js';

const GOING_AWAY = 1001;
/** A peer that does not answer a close within this time is cut off. */
const CLOSE_GRACE_MS = 1_000;

/** A longer frame waits as bytes, outside the heap. */
const SHORT_FRAME_LENGTH = 16 * 1024;
/** What Node keeps beside each write that waits. */
const WAITING_FRAME_BYTES = 1_024;
/** The head and the mask of a ping or a pong. */
const CONTROL_FRAME_BYTES = 6;

function adapt(socket: WebSocket): SidecarSocket {
  let waitingFrames = 0;
  return {
    get unsentBytes() {
      return socket.bufferedAmount && socket.bufferedAmount + waitingFrames * WAITING_FRAME_BYTES;
    },
    send: (frame) => {
      waitingFrames = socket.bufferedAmount > 0 ? waitingFrames + 1 : 0;
      if (waitingFrames === 0 && frame.length <= SHORT_FRAME_LENGTH) socket.send(frame);
      else socket.send(Buffer.from(frame), { binary: false });
    },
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
): { revoke(reason: string): void } {
  const session = gateway.accept(adapt(socket), mayUseName);
  socket.on('message', (data, isBinary) => {
    if (isBinary) session.refuse('invalid_message', 'Frames must be text');
    else session.receive(data as Buffer);
  });
  socket.on('ping', (data) => {
    session.arrived(-data.length - CONTROL_FRAME_BYTES);
    // A peer that pings and does not read must not pile up pongs. What is on its way shows that the hub lives.
    if (socket.bufferedAmount === 0) socket.pong(data);
  });
  socket.on('pong', (data) => session.arrived(-data.length - CONTROL_FRAME_BYTES));
  socket.on('error', () => session.close());
  socket.on('close', () => session.closed());
  // On a slow link a large frame takes longer than three heartbeats, and no pong can pass it. Its bytes count.
  const stream = (socket as { _socket?: NodeJS.EventEmitter })._socket;
  stream?.prependListener('data', (piece: Buffer) => session.arrived(piece.length));
  return {
    revoke: (reason) => session.refuse('unauthorized', `This token is no longer valid for this sidecar: ${reason}`),
  };
}

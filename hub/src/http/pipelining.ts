// A client may send requests without waiting for their answers. Node sets no limit to those, and does not tell them
// when their connection closes.
import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

const MOST_PIPELINED = 1_000;
const queues = new WeakMap<Socket, Set<ServerResponse>>();

function queueOf(socket: Socket): Set<ServerResponse> {
  const known = queues.get(socket);
  if (known) return known;
  const queue = new Set<ServerResponse>();
  queues.set(socket, queue);
  socket.once('close', () => {
    for (const response of queue) response.destroy().emit('close');
  });
  return queue;
}

/** Says whether the request may go on. A connection that is past the limit is closed. */
export function admitPipelined(socket: Socket, response: ServerResponse): boolean {
  // An answer gets its socket once those before it have left.
  if (response.socket) return true;
  const queue = queueOf(socket).add(response);
  response.once('socket', () => queue.delete(response));
  if (queue.size > MOST_PIPELINED) socket.destroy();
  return !socket.destroyed;
}

// A client may send requests without waiting for their answers. Node would work on all of those at once, whether or not
// the answers are read, and sets no limit to them.
import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

const MOST_WAITING = { onConnection: 1_000, atHub: 10_000 };

export class Pipelining {
  private readonly waitingOn = new WeakMap<Socket, { count: number }>();
  private waiting = 0;

  /** Calls `begin` once the answers before this one have left. A connection that is past a limit is closed instead. */
  inOrder(socket: Socket, response: ServerResponse, begin: () => void): void {
    if (socket.destroyed) return;
    if (response.socket) begin();
    else this.wait(socket, response, begin);
  }

  private wait(socket: Socket, response: ServerResponse, begin: () => void): void {
    const line = this.lineOf(socket);
    if (line.count >= MOST_WAITING.onConnection || this.waiting >= MOST_WAITING.atHub) {
      socket.destroy();
      return;
    }
    line.count++;
    this.waiting++;
    response.once('socket', () => {
      if (socket.destroyed) return;
      line.count--;
      this.waiting--;
      // Other connections get a turn between two of its requests.
      setImmediate(() => socket.destroyed || begin());
    });
  }

  private lineOf(socket: Socket): { count: number } {
    const known = this.waitingOn.get(socket);
    if (known) return known;
    const line = { count: 0 };
    this.waitingOn.set(socket, line);
    socket.once('close', () => {
      this.waiting -= line.count;
    });
    return line;
  }
}

import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { onCleanup } from './cleanup.js';

/** A TCP proxy on loopback that plays a faulty network. */
export async function startProxy(target: { port: number }) {
  const sockets = new Set<Socket>();
  const stalled = new Set<Socket>();
  let mode: 'forward' | 'refuse' | 'stall' | 'requests' = 'forward';
  let connections = 0;

  const track = (socket: Socket) => {
    sockets.add(socket);
    socket.on('error', () => {}).on('close', () => sockets.delete(socket));
  };
  const forward = (from: Socket, to: Socket) => {
    from.pipe(to);
    from.on('close', () => stalled.has(from) || to.destroySoon());
  };
  const link = (near: Socket) => {
    const far = connect({ port: target.port, host: '127.0.0.1', noDelay: true });
    track(far);
    forward(near, far);
    forward(far, near);
    return far;
  };
  const server = createServer({ noDelay: true }, (near) => {
    connections++;
    track(near);
    if (mode === 'refuse') return void near.destroy();
    if (mode === 'stall') return void stalled.add(near);
    if (mode === 'forward') return void link(near);
    near.once('data', (head) => (/^upgrade: websocket/im.test(String(head)) ? near.destroy() : link(near).write(head)));
  });
  const dropAll = () => {
    for (const socket of sockets) socket.destroy();
  };
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => {
    server.close();
    dropAll();
  });
  const { port } = server.address() as AddressInfo;

  return {
    port,
    url: `http://127.0.0.1:${port}`,
    /** How many have been opened through it. */
    get connections() {
      return connections;
    },
    /** Closes every link, and closes new ones until `restore`. */
    cut() {
      mode = 'refuse';
      dropAll();
    },
    /** Like `cut`, but plain HTTP requests get through. */
    cutWebSockets() {
      mode = 'requests';
      dropAll();
    },
    /** Stops forwarding and closes nothing; not even one side's close gets through. Those links never recover. */
    stall() {
      mode = 'stall';
      for (const socket of sockets) {
        stalled.add(socket);
        socket.unpipe().pause();
      }
    },
    /** New links work again. */
    restore() {
      mode = 'forward';
    },
  };
}

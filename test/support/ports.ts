import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { createServer } from 'node:net';

/** Holds the UDP port of that number until this process ends. Every worker sees that, and TCP is left free. */
function reserve(port: number) {
  return new Promise<boolean>((resolve) => {
    const socket = createSocket('udp4').unref();
    socket.on('error', () => socket.close(() => resolve(false)));
    socket.bind(port, '127.0.0.1', () => resolve(true));
  });
}

function canListen(port: number) {
  return new Promise<boolean>((resolve) => {
    const server = createServer().on('error', () => resolve(false));
    server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
  });
}

/** Neither another test nor the kernel, whose range is higher, takes this port while its server starts or restarts. */
export async function freePort() {
  for (let tries = 0; tries < 100; tries++) {
    const port = randomInt(12_000, 32_000);
    if ((await reserve(port)) && (await canListen(port))) return port;
  }
  throw new Error('no free port');
}

// Lets the hub call its own routes, as HTTP over a pair of streams in memory. So a call meets every hook and limit that
// one from outside does, and needs no address, no certificate and no way through a proxy.
import { createServer, type RequestListener, request } from 'node:http';
import type { Socket } from 'node:net';
import { type Duplex, duplexPair } from 'node:stream';
import { exchangeOf } from '../../../../shared/client/node-transport.js';
import type { Transport } from '../../../../shared/client/transport.js';

/** With the parts of a socket that the routes use. The caller's own deadline stands in for a timeout. */
function asSocket(end: Duplex, other: Duplex, remoteAddress: string): Socket {
  end.once('close', () => other.destroy());
  return Object.assign(end, { remoteAddress, setTimeout: () => end }) as unknown as Socket;
}

/** Gives a transport for the caller at an address. */
export function innerTransports(routing: RequestListener): (remoteAddress: string) => Transport {
  const server = createServer(routing);
  return (remoteAddress) => (method, path, headers, body) => {
    const [near, far] = duplexPair();
    server.emit('connection', asSocket(far, near, remoteAddress));
    const createConnection = (): Socket => asSocket(near, far, remoteAddress);
    return exchangeOf(request({ method, path, headers, createConnection }), body);
  };
}

import type { AddressInfo } from 'node:net';
import { isIPv6 } from 'node:net';
import { createSecureContext, type SecureContextOptions } from 'node:tls';
import { type Clock, every } from '../../../shared/src/clock.js';
import { readTextFile } from '../../../shared/src/node/text-file.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import type { HubSettings } from '../settings.js';
import { within } from '../within.js';
import type { Api } from './api.js';

/** Room for a whole fleet that reconnects at once. */
const BACKLOG = 8_192;
const IN_FLIGHT_GRACE_MS = 5_000;
const IDLE_CHECK_MS = 20;
const WILDCARDS: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '127.0.0.1' };
const LISTEN_FAULTS: Record<string, string> = {
  EADDRINUSE: 'the port is in use; stop what holds it, or set another port',
  EACCES: 'permission denied; choose a port above 1023',
  EADDRNOTAVAIL: 'this machine has no such address; check host',
  ENOTFOUND: 'there is no such host; check host',
};

function readPem(setting: string, path: string): string {
  try {
    return readTextFile(path);
  } catch (error) {
    throw new UserError(`${setting}: ${messageOf(error)}`);
  }
}

export function loadTls({ tls_cert, tls_key }: HubSettings): SecureContextOptions | undefined {
  if (tls_cert === undefined || tls_key === undefined) return undefined;
  const tls = { cert: readPem('tls_cert', tls_cert), key: readPem('tls_key', tls_key) };
  try {
    createSecureContext(tls);
  } catch (error) {
    const reason = (error as { reason?: string }).reason ?? messageOf(error);
    throw new UserError(
      `tls_cert and tls_key: ${tls_cert} and ${tls_key} are not a PEM certificate and its key (${reason})`,
    );
  }
  return tls;
}

/** Resolves to the address at which this machine reaches the hub. */
export async function listen(api: Api, { host, port, tls_cert }: HubSettings): Promise<string> {
  await api.ready();
  try {
    await api.listen({ host, port, backlog: BACKLOG });
  } catch (error) {
    const fault = LISTEN_FAULTS[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
    throw new UserError(`cannot listen on ${host}:${port}: ${fault}`);
  }
  const name = WILDCARDS[host] ?? (isIPv6(host) ? `[${host}]` : host);
  return `${tls_cert ? 'https' : 'http'}://${name}:${(api.server.address() as AddressInfo).port}`;
}

/** Stops accepting connections, and gives the requests under way a few seconds. */
export async function closeListener(api: Api, clock: Clock): Promise<void> {
  // A connection that is kept alive falls idle only after the server has closed those that were.
  const idle = every(clock, IDLE_CHECK_MS, () => api.server.closeIdleConnections());
  await within(clock, IN_FLIGHT_GRACE_MS, api.close(), () => undefined).finally(() => {
    idle.cancel();
    api.server.closeAllConnections();
  });
}

import { once } from 'node:events';
import { closeSync, openSync, rmSync } from 'node:fs';
import { createServer, type Server, type Socket } from 'node:net';
import { type HostRule, ruleText } from '../../settings/host-rule.js';
import { AllowList, type Target } from './allow-list.js';
import { Dialer } from './dialer.js';
import { createFrontDoor } from './front-door.js';
import { Gateway } from './gateway.js';
import { EGRESS, type Provider } from './provider.js';
import { tunnel } from './proxy.js';
import { proxyVariables } from './proxy-variables.js';
import { type Audience, Refusals } from './refusals.js';

/** A loopback port inside the sandbox, whose connections go to a Unix socket of the sidecar. */
export interface Bridge {
  host: string;
  port: number;
  /** A file's name in the folder of the sockets. */
  socket: string;
}

export interface EgressRequest extends Audience {
  /** For the sockets. Its path may be longer than a socket's can be. */
  folder: string;
  network: readonly HostRule[];
  /** The `ready` addresses of the runner's services. */
  services: readonly string[];
  provider?: Provider;
  /** The environment inside, if there is no `provider` to give it. */
  env?: Record<string, string>;
}

/** One attempt's way out of its sandbox. */
export interface Egress {
  bridges: Bridge[];
  /** Laid over the environment inside. */
  env: Record<string, string>;
  /** Ends every connection. It has given its warnings when it returns. */
  close(): void;
}

const MOST_CONNECTIONS = 256;
/** Nothing in a sandbox has the right to listen below this. */
const LOWEST_PORT = 1024;

/** By the address inside, the loopback ports of this machine that appear there. */
function bridgedTargets(allowed: AllowList, refusals: Refusals): { inside: Target; target: Target }[] {
  const bridged = new Map<string, { inside: Target; target: Target }>();
  for (const target of allowed.loopbackTargets) {
    const inside = target.host === 'localhost' ? { ...target, host: '127.0.0.1' } : target;
    if (target.port < LOWEST_PORT || target.port === EGRESS.port) {
      refusals.note(`The sandbox cannot offer ${ruleText(target)} on its own loopback. Give that server another port.`);
    } else if (!bridged.has(ruleText(inside))) bridged.set(ruleText(inside), { inside, target });
  }
  return [...bridged.values()];
}

export async function openEgress(request: EgressRequest): Promise<Egress> {
  const { provider } = request;
  const allowed = new AllowList(request.network, request.services);
  const refusals = new Refusals(request);
  const dialer = new Dialer(allowed, refusals, provider?.unneededHosts);
  const gateway = new Gateway(provider?.upstream, refusals);
  const doors: { bridge: Bridge; server: Server }[] = [
    { bridge: { ...EGRESS, socket: 'proxy' }, server: createFrontDoor(dialer, gateway) },
    ...bridgedTargets(allowed, refusals).map(({ inside, target }, index) => ({
      bridge: { ...inside, socket: `port-${index}` },
      server: createServer({ allowHalfOpen: true }, (near) => tunnel(near, target, dialer).catch(() => near.destroy())),
    })),
  ];

  const connections = new Set<Socket>();
  function admit(socket: Socket): void {
    if (connections.has(socket)) return;
    socket.on('error', () => {}).on('close', () => connections.delete(socket));
    if (connections.size < MOST_CONNECTIONS) return void connections.add(socket);
    refusals.note(`The sandbox refused a connection, since ${MOST_CONNECTIONS} were open.`);
    socket.destroy();
  }

  // It stays open to the end: a server removes its socket by this path, which must not lead elsewhere by then.
  const folder = openSync(request.folder, 'r');
  let isClosed = false;
  function close(): void {
    if (isClosed) return;
    isClosed = true;
    for (const { server } of doors) server.close();
    closeSync(folder);
    for (const socket of connections) socket.destroy();
    gateway.close();
    refusals.warn();
  }

  try {
    for (const { bridge, server } of doors) {
      const path = `/proc/self/fd/${folder}/${bridge.socket}`;
      // A sidecar that was killed leaves its sockets behind.
      rmSync(path, { force: true });
      server.on('connection', admit).on('error', () => {});
      await once(server.listen(path), 'listening');
    }
  } catch (error) {
    close();
    throw error;
  }
  return { bridges: doors.map(({ bridge }) => bridge), env: proxyVariables(provider?.env ?? request.env), close };
}

import { spawnSync } from 'node:child_process';
import { connect } from 'node:net';
import { join } from 'node:path';
import { onCleanup, startProcess, tempDir, tempFile, until } from '../support/index.js';
import { onPath, reportMissing } from '../support/tools.js';

const UNSHARE = ['unshare', '--map-root-user', '--net', '--mount'];
const ip = onPath('ip');
export const hasNamespaces = Boolean(ip) && spawnSync(UNSHARE[0], [...UNSHARE.slice(1), 'true']).status === 0;
if (!hasNamespaces)
  reportMissing('these need user namespaces, "unshare" and "ip"; on Debian: apt-get install iproute2');

/** Within the namespace these ranges lead to its own server. Only 203.0.113.7 is an address of the machine's. */
const NETWORK = [
  'link set lo up',
  'address add 203.0.113.7/32 dev lo',
  ...['198.51.100.0/24', '10.0.0.0/8', '192.168.0.0/16', '169.254.7.0/24', '100.64.0.0/10'].map(
    (range) => `route add local ${range} dev lo`,
  ),
];

interface World {
  network?: string[];
  services?: string[];
  names?: Record<string, string[]>;
  env?: Record<string, string>;
}

/** An egress in a namespace with only loopback, and a resolver and servers of its own. The test plays the sandbox. */
export async function startWorld({ network = [], services = [], names = {}, env }: World) {
  const folder = tempDir();
  const own = { 'resolv.conf': 'nameserver 127.0.0.1\n', 'nsswitch.conf': 'hosts: dns\n' };
  const mounts = Object.entries(own).map(([name, text]) => `mount --bind ${tempFile(name, text)} /etc/${name}`);
  const script = [...NETWORK.map((words) => `${ip} ${words}`), ...mounts, 'exec "$@"'].join(' && ');
  const settings = JSON.stringify({ build: process.env.TEST_BUILD_DIR, folder, names, network, services });
  const program = [process.execPath, join(import.meta.dirname, 'fixtures/world.js'), settings];
  const world = startProcess([...UNSHARE, 'sh', '-c', script, 'sh', ...program], { env });
  const seen = (kind: string) =>
    world.stdout
      .split('\n')
      .slice(0, -1)
      .flatMap((line) => JSON.parse(line)[kind] ?? []);
  await until(() => seen('bridges').length > 0 || !world.running);
  if (!world.running) throw new Error(world.stderr);

  function open(socket = 'proxy') {
    const link = Object.assign(connect(join(folder, socket)), { heard: '' });
    onCleanup(() => link.destroy());
    return link.on('error', () => {}).on('data', (chunk) => (link.heard += chunk));
  }
  /** Sends bytes, and gives all that comes back until the connection closes. */
  async function send(bytes: string | Buffer, socket?: string) {
    const link = open(socket);
    link.write(bytes);
    await new Promise((resolve) => link.on('close', resolve));
    return link.heard;
  }
  async function ask(bytes: string, socket?: string) {
    const heard = await send(bytes, socket);
    const body = /^\{.*\}$/m.exec(heard)?.[0];
    return { status: Number(heard.split(' ')[1]), heard, ...(body && JSON.parse(body)) };
  }
  return {
    seen,
    open,
    send,
    ask,
    get: (url: string) => ask(`GET ${url} HTTP/1.0\r\nhost: elsewhere.example.com\r\n\r\n`),
    tunnel: (authority: string) => ask(`CONNECT ${authority} HTTP/1.1\r\n\r\nGET / HTTP/1.0\r\n\r\n`),
    /** Once it returns, `seen` has all that came before. */
    async close() {
      world.signal('SIGUSR2');
      await until(() => seen('closed').length > 0);
    },
  };
}

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Secrets } from '../../sidecar/src/output/secrets.js';
import { ACP_PRESETS } from '../../sidecar/src/runners/acp/acp-runner.js';
import { providerOf } from '../../sidecar/src/runners/presets/access/access.js';
import { Logins } from '../../sidecar/src/runners/presets/access/logins.js';
import { PRESETS } from '../../sidecar/src/runners/presets/preset-runner.js';
import { openEgress } from '../../sidecar/src/sandbox/network/egress.js';
import { onCleanup, tempDir, tempFile } from '../support/index.js';

export const KEY = 'made-up-key-0123456789abcdef';

/** A provider on loopback, which notes each request. */
export async function startUpstream() {
  const upstream = {
    url: '',
    requests: [] as { url: string; headers: IncomingMessage['headers']; body: string }[],
    answer: (response: ServerResponse, _request: IncomingMessage): unknown => response.end('ok'),
    stop: () => server.close().closeAllConnections(),
  };
  const server = createServer(async (incoming, response) => {
    upstream.requests.push({ url: incoming.url as string, headers: incoming.headers, body: await text(incoming) });
    upstream.answer(response, incoming);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(upstream.stop);
  upstream.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return upstream;
}

const processes = {
  start({ command, env, onStdout }) {
    const [program, ...args] = typeof command === 'string' ? ['/bin/sh', '-c', command] : command;
    const child = spawn(program, args, { env, stdio: ['ignore', 'pipe', 'ignore'] });
    child.stdout.on('data', onStdout);
    const ended = once(child, 'close').then(
      ([code]) => ({ code }),
      (startError) => ({ code: null, startError }),
    );
    return { ended };
  },
};

interface Runner {
  env?: Record<string, string>;
  /** In the user's home. Its folder `bin` is the PATH. */
  files?: Record<string, string | object>;
  args?: string[];
  /** Plays the CLI that is started outside. */
  renew?(home: string): unknown;
}

/** A preset's runner on a clock that the test moves. `attempt` opens the gateway of one attempt. */
export function createRunner(preset: string, { env, files = {}, args = [], renew }: Runner) {
  const home = tempDir();
  for (const [name, content] of Object.entries(files)) {
    tempFile(name, typeof content === 'string' ? content : JSON.stringify(content), home);
  }
  const runnerEnv = { HOME: home, PATH: join(home, 'bin'), ...env };
  const time = { now: Date.now() };
  const secrets = new Secrets([]);
  const clock = { now: () => time.now, monotonic: () => time.now };
  const logins = new Logins({ processes, secrets, clock, logger: { info() {}, warn() {} } } as never, async () => {
    await renew?.(home);
    return { ok: true, message: '' };
  });

  async function attempt(taskEnv = {}) {
    const [inside, folder] = [tempDir(), tempDir()];
    const access = { ...PRESETS, ...ACP_PRESETS }[preset].access({ env: runnerEnv, args, logins });
    const provider = providerOf(access, { runnerEnv, taskEnv, env: { ...runnerEnv, ...taskEnv }, home: inside });
    const said: string[] = [];
    const audience = { setting: 'sandbox.network', sidecar: 'box', say: (line) => said.push(line), warn() {} };
    const egress = await openEgress({ folder, network: [], services: [], provider, ...audience });
    onCleanup(egress.close);
    async function open(path: string, { body = '{}', ...options }: Record<string, unknown> = {}) {
      const socketPath = join(folder, 'proxy');
      const sent = request({ socketPath, path: `/provider${path}`, method: 'POST', agent: false, ...options });
      return (await once(sent.on('error', () => {}).end(body), 'response'))[0] as IncomingMessage;
    }
    async function post(path: string, options?: Record<string, unknown>) {
      const answer = await open(path, options);
      return { status: answer.statusCode, headers: answer.headers, body: await text(answer) };
    }
    const written = readdirSync(inside, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
    const texts = written.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8'));
    /** Its variables and its files, as text. */
    const everythingInside = [JSON.stringify(provider.env), ...texts].join('\n');
    return { open, post, said, provider, everythingInside, socket: join(folder, 'proxy') };
  }
  return { attempt, time, home, masked: (line: string) => secrets.masker().mask(line) };
}

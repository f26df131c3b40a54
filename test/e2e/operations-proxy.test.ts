/** @module-tag slow */
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { createServer as createSecureServer, get } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { createClient } from '../../shared/client/index.js';
import { pathToHub } from '../../shared/src/node/proxy.js';
import { Credentials } from '../../sidecar/src/link/credentials.js';
import { webSocketDial } from '../../sidecar/src/link/dial-websocket.js';
import { sendRequest } from '../../sidecar/src/link/http-request.js';
import { findTool, freePort, onCleanup, runCli, startHub, startSidecar, tempDir, until } from '../support/index.js';

const openssl = findTool('openssl');
/** No resolver knows it. The proxy takes every name to loopback. */
const HUB_NAME = 'hub.invalid';
const PASSWORD = 'p@ss/w0rd';
const LOGIN = `me:${encodeURIComponent(PASSWORD)}`;

/** A forward proxy that wants a login. A silent one takes connections and says nothing. */
async function startForwardProxy({ silent = false, tls = undefined } = {}) {
  const seen: string[] = [];
  const sockets = new Set();
  const admits = ({ method, url, headers }) => {
    seen.push(`${method} ${url}`);
    return headers['proxy-authorization'] === `Basic ${btoa(`me:${PASSWORD}`)}`;
  };
  const server = tls ? createSecureServer(tls) : createServer();
  server.on('connection', (socket) => {
    sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)));
  });
  server.on('request', (asked, answer) => {
    if (silent) return;
    if (!admits(asked)) return answer.writeHead(407).end();
    const { port, pathname, search } = new URL(asked.url);
    const onward = request({
      host: '127.0.0.1',
      port,
      path: pathname + search,
      method: asked.method,
      headers: asked.headers,
    });
    onward.on('response', (response) => response.pipe(answer.writeHead(response.statusCode, response.headers)));
    asked.pipe(onward.on('error', () => (answer.headersSent ? answer.destroy() : answer.writeHead(502).end())));
  });
  server.on('connect', (asked, near) => {
    near.on('error', () => {});
    if (silent) return near.resume().on('end', () => near.destroy());
    if (!admits(asked)) return near.end('HTTP/1.1 407 Login\r\n\r\n');
    const far = connect(Number(asked.url.split(':').at(-1)), '127.0.0.1', () => {
      near.write('HTTP/1.1 200 OK\r\n\r\n');
      near.pipe(far).pipe(near);
    });
    far.on('error', () => near.end('HTTP/1.1 502 Down\r\n\r\n'));
    near.on('close', () => far.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  const origin = `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`;
  return { origin, url: origin.replace('//', `//${LOGIN}@`), seen, sockets };
}

function makeCertificate(names: string) {
  const cwd = tempDir();
  const key = '-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem';
  const args = `req -x509 ${key} -days 1 -subj /CN=test -addext subjectAltName=${names} -out cert.pem`;
  execFileSync(openssl, args.split(' '), { cwd, stdio: 'pipe' });
  return { tls_cert: join(cwd, 'cert.pem'), tls_key: join(cwd, 'key.pem') };
}

function useProxy(url: string) {
  for (const name of ['http_proxy', 'https_proxy']) vi.stubEnv(name, url);
  for (const name of ['no_proxy', 'NO_PROXY']) vi.stubEnv(name, undefined);
}
afterEach(() => vi.unstubAllEnvs());

async function expectAllToPass(variable: string, tls = undefined) {
  const [hub, proxy] = await Promise.all([startHub(tls), startForwardProxy()]);
  const url = hub.url.replace('127.0.0.1', HUB_NAME);
  const env = { [variable]: proxy.url, DEBUG: '*proxy*', MUSTER_HUB: url, MUSTER_TLS_CA: tls?.tls_cert };
  const sidecar = await startSidecar({ url, token: hub.token }, { tls_ca: tls?.tls_cert }, { env });

  const ran = await hub.cli(['run', '--json', '--artifacts', 'note', '--', 'echo passed > note'], { env });
  const [fetched, doctor] = await Promise.all([
    hub.cli(['artifacts', JSON.parse(ran.stdout).id, 'note'], { env }),
    runCli(['doctor', '--config', join(sidecar.home, 'sidecar.json')], { env }),
  ]);
  expect(fetched.stdout).toBe('passed\n');
  expect(doctor.stdout).toContain(`it answers (through the proxy ${proxy.origin} from ${variable})`);
  const printed = [sidecar.process, ran, doctor].map(({ stdout, stderr }) => stdout + stderr).join();
  expect(printed).not.toMatch(/w0rd/);
}

describe('a hub that only a proxy can reach', () => {
  it('serves a sidecar, the doctor and the CLI through http_proxy', () => expectAllToPass('http_proxy'));

  it.skipIf(!openssl)('serves them through HTTPS_PROXY, with a private CA', { tags: ['slow'] }, () =>
    expectAllToPass('HTTPS_PROXY', makeCertificate(`DNS:${HUB_NAME}`)),
  );

  it.skipIf(!openssl)("has its certificate checked against its own IP address, not a TLS proxy's", async () => {
    const [own, proxys] = ['IP:127.0.0.2', 'IP:127.0.0.1'].map((names) => {
      const { tls_cert, tls_key } = makeCertificate(names);
      return { cert: readFileSync(tls_cert, 'utf8'), key: readFileSync(tls_key) };
    });
    const server = createSecureServer(own, (_request, response) => response.end()).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onCleanup(() => server.close().closeAllConnections());
    useProxy((await startForwardProxy({ tls: proxys })).url);
    const ca = [own.cert, proxys.cert];
    const { agent } = pathToHub(new URL(`https://${HUB_NAME}`), { ca });
    const ask = (host: string) => once(get({ agent, ca, host, port: server.address().port }), 'response');
    expect(await ask('127.0.0.2')).toMatchObject([{ statusCode: 200 }]);
    await expect(ask('127.0.0.1')).rejects.toMatchObject({ code: 'ERR_TLS_CERT_ALTNAME_INVALID' });
  });
});

it('a hub on loopback is reached directly, whatever proxy is set', { tags: ['slow'] }, async () => {
  const [hub, proxy] = await Promise.all([startHub(), startForwardProxy()]);
  const env = { HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url };
  await startSidecar(hub, {}, { env });
  expect(await hub.cli(['run', '--artifacts', 'note', '--', 'touch note'], { env })).toMatchObject({ code: 0 });
  expect(proxy.seen).toEqual([]);
});

describe.each(['http', 'https'])('on the way to an %s hub', (scheme) => {
  const credentials = new Credentials({ token: 'token' });
  const ignore = () => {};

  /** What the client, a sidecar's request and a sidecar's socket each say. */
  async function faultsThrough(proxy: string) {
    useProxy(proxy);
    const hub = `${scheme}://${HUB_NAME}:${await freePort()}/`;
    const faults = await Promise.all([
      createClient({ hub })
        .health()
        .catch((error) => error),
      sendRequest({ url: new URL(hub), credentials, signal: new AbortController().signal }).catch((error) => error),
      new Promise((closed) =>
        webSocketDial(credentials)(hub, { opened: ignore, frame: ignore, heard: ignore, closed }),
      ),
    ]);
    return faults.map(({ message }) => message);
  }

  it.each([
    ['is down', async () => `http://${LOGIN}@127.0.0.1:${await freePort()}`, /ECONNREFUSED/],
    ['refuses the login', async () => (await startForwardProxy()).url.replace('me:', 'you:'), /407.*user and password/],
    ['cannot reach the hub', async () => (await startForwardProxy()).url, /502/],
  ])('a proxy that %s is named, and its password is not', async (_name, start, cause) => {
    const proxy = await start();
    for (const message of await faultsThrough(proxy)) {
      expect(message).toMatch(cause);
      expect(message).toContain(`through the proxy ${new URL(proxy).origin} from ${scheme}_proxy`);
      expect(message).not.toContain('w0rd');
    }
  });

  it('a silent proxy is let go when the call ends', async () => {
    const proxy = await startForwardProxy({ silent: true });
    useProxy(proxy.url);
    const hub = `${scheme}://${HUB_NAME}/`;
    const stop = new AbortController();
    const calls = Promise.allSettled([
      createClient({ hub }).wait('id', { signal: stop.signal }),
      sendRequest({ url: new URL(hub), credentials, signal: stop.signal }),
    ]);
    const socket = webSocketDial(credentials)(hub, { opened: ignore, frame: ignore, heard: ignore, closed: ignore });
    await until(() => proxy.sockets.size === 3);
    stop.abort();
    socket.close(false);
    await until(() => proxy.sockets.size === 0);
    expect(await calls).toMatchObject([{ status: 'rejected' }, { status: 'rejected' }]);
  });
});

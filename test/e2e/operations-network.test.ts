/** @module-tag slow */
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { text as readText } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import { createClient } from '../../shared/client/index.js';
import {
  findTool,
  freePort,
  startHub,
  startProcess,
  startSidecar,
  tempDir,
  tempFile,
  until,
} from '../support/index.js';
import { ACCEPT, overHttp, toolCall } from './mcp-rig.js';

const openssl = findTool('openssl');
const nginx = findTool('nginx');

function makeCertificates() {
  const cwd = tempDir();
  const make = (name: string, options: string) => {
    const key = '-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes';
    const args = `req -x509 ${key} -days 1 -subj /CN=${name} -keyout ${name}.key -out ${name}.pem ${options}`;
    execFileSync(openssl, args.split(' '), { cwd, stdio: 'pipe' });
  };
  make('ca', '-addext keyUsage=keyCertSign');
  make('hub', '-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE');
  return { ca: join(cwd, 'ca.pem'), tls_cert: join(cwd, 'hub.pem'), tls_key: join(cwd, 'hub.key') };
}

describe.skipIf(!openssl)('over TLS with a private CA', () => {
  it('a sidecar that trusts the CA runs a task and delivers its artifact, and one that does not stays out', async () => {
    const { ca, ...tls } = makeCertificates();
    const hub = await startHub(tls);
    const stranger = await startSidecar(hub, {}, { connect: false });
    const sidecar = await startSidecar(hub, { tls_ca: ca });
    await until(() => /certificate/.test(stranger.process.stdout + stranger.process.stderr));

    const cli = async (...args: string[]) => (await hub.cli(args, { env: { NODE_EXTRA_CA_CERTS: ca } })).stdout;
    const id = (await cli('submit', '--artifacts', 'note.txt', '--', 'touch', 'note.txt')).trim();
    await cli('wait', id);
    expect(await cli('artifacts', id)).toContain('note.txt');
    const agents = await cli('agents');
    expect(agents).toContain(sidecar.name);
    expect(agents).not.toContain(stranger.name);

    const headers = { ...ACCEPT, authorization: `Bearer ${hub.token}` };
    const call = request(`${hub.url}/mcp`, { method: 'POST', headers, ca: readFileSync(ca) });
    const [answer] = await once(call.end(toolCall('get_result', { id })), 'response');
    expect(await readText(answer)).toContain('completed');
  });
});

describe.skipIf(!nginx)('behind nginx, under a path', () => {
  it('everything works with the configuration in deploy/', async () => {
    const hub = await startHub({ trust_proxy: ['127.0.0.1'] });
    const location = readFileSync('deploy/nginx/muster.conf', 'utf8').replace(':4000', `:${hub.port}`);
    const [folder, port] = [tempDir(), await freePort()];
    const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path ${folder};`);
    const config = `daemon off; master_process off; pid ${folder}/pid; error_log stderr; events {}
      http { access_log off; ${temporary.join(' ')} server { listen 127.0.0.1:${port}; ${location} } }`;
    startProcess([nginx, '-e', 'stderr', '-p', folder, '-c', tempFile('nginx.conf', config, folder)]);
    const url = `http://127.0.0.1:${port}/muster`;
    await until(async () => (await fetch(`${url}/health`)).ok);

    const sidecar = await startSidecar({ url, token: hub.token });
    const client = createClient({ hub: url, token: hub.token });
    const command = 'echo live; until [ -e go ]; do sleep 0.05; done; mkdir out; head -c 2000000 /dev/zero > "out/a b"';
    const { id } = await client.submit({ command, artifacts: ['out/*'] });
    for await (const { text } of client.logs(id, { follow: true })) {
      if (text.includes('live')) tempFile('go', '', sidecar.home);
    }
    expect((await client.artifact(id, 'out/a b')).size).toBe(2_000_000);
    const mcp = await overHttp({ url, token: hub.token });
    expect((await mcp.call('get_log', { id })).body).toContain('live');

    for (const path of ['/', '/dashboard/', '/docs']) {
      const page = await fetch(url + path);
      const [, script] = /<script[^>]* src="([^"]+)"/.exec(await page.text());
      const address = new URL(script, page.url).href;
      expect([address.startsWith(`${url}/`), (await fetch(address)).status]).toEqual([true, 200]);
    }
  });
});

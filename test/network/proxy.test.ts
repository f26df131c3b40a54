/** @module-tag slow */
import { describe, expect, it } from 'vitest';
import { until } from '../support/index.js';
import { hasNamespaces, startWorld } from './rig.js';

const PUBLIC = '198.51.100.5';

describe.skipIf(!hasNamespaces)("a sandbox's proxy", () => {
  it('reaches listed names on their ports, and looks up no other', async () => {
    const hosts = ['example.com', 'a.b.example.org', 'example.org', 'badexample.org', 'sub.example.com', 'example.net'];
    const names = Object.fromEntries(hosts.map((name) => [name, [PUBLIC]]));
    const world = await startWorld({ network: ['example.com', '*.example.org', 'example.net:21080'], names });
    for (const allowed of ['example.com:443', 'EXAMPLE.com.:80', 'a.b.example.org:443', 'example.net:21080']) {
      expect(await world.tunnel(allowed), allowed).toMatchObject({ status: 200, at: PUBLIC });
    }
    const others = ['example.com:21080', 'example.org:443', 'badexample.org:443', 'sub.example.com:443'];
    for (const refused of [...others, 'example.net:443', `${PUBLIC}:443`]) {
      expect((await world.tunnel(refused)).status, refused).toBe(403);
      expect((await world.get(`http://${refused}/`)).status, refused).toBe(403);
    }
    await world.close();
    expect(world.seen('lookup')).toEqual(['example.com', 'example.com', 'a.b.example.org', 'example.net']);
    expect(world.seen('reached')).toHaveLength(4);
  });

  it('passes a plain request on with its body, to the host that it checked', async () => {
    const world = await startWorld({ network: ['example.com'], names: { 'example.com': [PUBLIC] } });
    const head = 'host: other.example.com\r\nproxy-authorization: x\r\nconnection: close\r\ntransfer-encoding: chunked';
    const answer = await world.ask(
      `DELETE http://example.com/@a%2fb?c=d HTTP/1.1\r\n${head}\r\n\r\n2\r\nhi\r\n0\r\n\r\n`,
    );
    expect(answer).toMatchObject({ status: 200, url: '/@a%2fb?c=d', body: 'hi', headers: { host: 'example.com' } });
    expect(answer.headers).not.toHaveProperty('proxy-authorization');
  });

  it('refuses a name that leads to a local address', async () => {
    const local = [
      ...['127.0.0.1', '127.9.9.9', '0.0.0.0', '10.1.2.3', '192.168.1.1', '169.254.7.7', '100.64.0.1', '224.0.0.1'],
      ...['203.0.113.7', '0000:0000:0000:0000:0000:0000:0000:0001', '0000:0000:0000:0000:0000:ffff:7f00:0001'],
      ...['0064:ff9b:0000:0000:0000:0000:0a01:0203', 'fd00:0000:0000:0000:0000:0000:0000:0001'],
      ...['fe80:0000:0000:0000:0000:0000:0000:0001', '2002:0a01:0203:0000:0000:0000:0000:0001'],
    ];
    const names = Object.fromEntries(local.map((address, index) => [`n${index}.example.com`, [address]]));
    const world = await startWorld({ network: ['*.example.com'], names });
    for (const name of Object.keys(names)) {
      expect((await world.tunnel(`${name}:80`)).status, names[name][0]).toBe(403);
      expect((await world.get(`http://${name}/`)).status, names[name][0]).toBe(403);
    }
    for (const host of ['2130706433', '0x7f.1', '127.1', '[::ffff:127.0.0.1]', '[::1]', 'localhost', '0']) {
      expect((await world.tunnel(`${host}:80`)).status, host).toBe(403);
    }
    await world.close();
    expect(world.seen('reached')).toEqual([]);
    expect(world.seen('said')).toContain(
      'The sandbox refused a connection to n3.example.com:80, which leads to the local address 10.1.2.3. To allow it, add "10.1.2.3:80" to sandbox.network.',
    );
  });

  it('dials the very answer that it checked, and only its public addresses', async () => {
    const names = { 'a.example.com': [PUBLIC, '127.0.0.1'], 'b.example.com': [PUBLIC, '127.0.0.1'] };
    const world = await startWorld({
      network: ['*.example.com'],
      names: { ...names, 'mixed.example.com': [`127.0.0.1 ${PUBLIC} 10.0.0.1`] },
    });
    expect(await world.tunnel('a.example.com:80')).toMatchObject({ at: PUBLIC });
    expect(await world.get('http://b.example.com/')).toMatchObject({ at: PUBLIC });
    expect(await world.tunnel('mixed.example.com:80')).toMatchObject({ at: PUBLIC });
    expect((await world.tunnel('a.example.com:80')).status).toBe(403);
  });

  it('takes a local answer if that address is listed too', async () => {
    const names = { 'a.example.com': ['10.0.0.1'], 'b.example.com': ['10.0.0.2'] };
    const network = ['*.example.com:21080', '*.example.com:21081', '10.0.0.1', '10.0.0.2:21081'];
    const world = await startWorld({ network, names });
    const expected = {
      'a.example.com:21080': 200,
      'b.example.com:21080': 403,
      'b.example.com:21081': 200,
      '10.0.0.1:80': 200,
      '10.0.0.1:21080': 403,
    };
    for (const [target, status] of Object.entries(expected)) {
      expect((await world.tunnel(target)).status, target).toBe(status);
    }
  });

  it('bridges named loopback ports, and reaches other services wherever they are', async () => {
    const world = await startWorld({
      network: ['localhost:21080', '127.0.0.1:21080', '127.0.0.1'],
      services: ['tcp://0.0.0.0:21081', 'http://models.example.com:21080/ready', 'http://127.0.0.1'],
      names: { 'models.example.com': ['10.0.0.9'] },
    });
    const [, ...bridges] = world.seen('bridges');
    expect(bridges.map(({ host, port }) => `${host}:${port}`)).toEqual(['127.0.0.1:21081', '127.0.0.1:21080']);
    for (const { port, socket } of bridges) {
      expect(await world.ask('GET / HTTP/1.0\r\n\r\n', socket)).toMatchObject({ at: '127.0.0.1', port });
    }
    expect(await world.get('http://models.example.com:21080/')).toMatchObject({ at: '10.0.0.9' });
    expect((await world.get('http://models.example.com:21081/')).status).toBe(403);
    expect(world.seen('said')[0]).toContain('cannot offer 127.0.0.1:80');
  });

  it("goes through the sidecar's own proxy, after its own checks", async () => {
    const proxy = 'http://me:pw@127.0.0.1:21128';
    const world = await startWorld({
      network: ['*.example.com'],
      names: { 'inner.example.com': ['10.0.0.1'], 'direct.example.com': [PUBLIC] },
      env: { HTTP_PROXY: proxy, HTTPS_PROXY: proxy, NO_PROXY: 'direct.example.com' },
    });
    expect(await world.tunnel('far.example.com:443')).toMatchObject({ status: 200, url: '/' });
    expect((await world.get('http://far.example.com/a')).status).toBe(200);
    expect(await world.tunnel('direct.example.com:443')).toMatchObject({ at: PUBLIC });
    for (const refused of ['inner.example.com:443', 'example.org:443']) {
      expect((await world.tunnel(refused)).status).toBe(403);
    }
    await world.close();
    const login = `Basic ${btoa('me:pw')}`;
    expect(world.seen('proxied')).toEqual([`far.example.com:443 ${login}`, `http://far.example.com/a ${login}`]);
  });

  it('logs each refused host once, and names them in one warning of a bounded length', async () => {
    const world = await startWorld({});
    for (const target of ['a.example.com:443', 'a.example.com:443', 'b.example.com:22']) await world.tunnel(target);
    for (let index = 0; index < 80; index++) await world.tunnel(`n${index}.example.com:443`);
    await world.close();
    expect(world.seen('said')).toHaveLength(51);
    expect(world.seen('said')[1]).toContain('add "b.example.com:22" to sandbox.network');
    expect(world.seen('warned')).toEqual([
      expect.stringMatching(
        /^network_denied: .* a.example.com, b.example.com:22, .*n7.example.com and more.* sandbox.network .* box\.$/,
      ),
    ]);
  });

  it('answers whatever is sent, and says nothing of a name that is none', async () => {
    const names = { 'example.com': [PUBLIC], 'unrouted.example.com': ['192.0.2.1'] };
    const world = await startWorld({ network: ['example.com', '*.example.com', 'example.com:21999'], names });
    const targets = [
      'example.com',
      'example.com:0',
      'example.com:99999',
      ':80',
      '[::1:80',
      'a@example.com:80',
      '\x1b[2J:80',
    ];
    for (const target of [...targets, 'a"b.example.com:80', `${'a'.repeat(300)}.example.com:80`, 'example.com/x:80']) {
      expect((await world.tunnel(target)).status, target).toBe(400);
    }
    for (const url of ['ftp://example.com/', 'http://', 'http://[/', '*', 'http://example.com:0/', 'http://a$b/']) {
      expect((await world.get(url)).status, url).toBe(400);
    }
    for (const target of ['example.com:21999', 'missing.example.com:80', 'unrouted.example.com:80']) {
      expect((await world.tunnel(target)).status, target).toBe(502);
      expect((await world.get(`http://${target}/`)).status, target).toBe(502);
    }
    expect((await world.get('https://example.com/')).status).toBe(502);
    expect((await world.ask(`GET / HTTP/1.1\r\nx: ${'a'.repeat(40_000)}\r\n\r\n`)).status).toBe(431);
    await world.send(Buffer.from([0x16, 3, 1, 0, 0xff, 0]));
    await world.send('CONNECT 127.0.0.1:28417 HTTP/1.1\r\n\r\n'.repeat(3));
    await world.send('GET http://example.com/never HTTP/1.1\r\nhost: a\r\n\r\nCONNECT example.com:80 HTTP/1.1\r\n\r\n');
    expect((await world.get('http://example.com/')).status).toBe(200);
    expect(world.seen('said')).toEqual([]);
  });

  it('bounds connections and requests, and frees them when they end', async () => {
    const world = await startWorld({ network: [PUBLIC] });
    const waiting = `GET http://${PUBLIC}/never HTTP/1.1\r\nhost: a\r\n\r\n`;
    await world.send(waiting.repeat(300));
    expect((await world.get(`http://${PUBLIC}/`)).status).toBe(200);
    const links = Array.from({ length: 260 }, () => world.open());
    await until(() => world.seen('said').includes('The sandbox refused a connection, since 256 were open.'));
    for (const link of links) link.destroy();
    await until(async () => (await world.get(`http://${PUBLIC}/`)).status === 200);
  });

  it('ends what is open when it closes', async () => {
    const world = await startWorld({ network: [PUBLIC] });
    world.open().write(`GET http://${PUBLIC}/never HTTP/1.1\r\nhost: a\r\n\r\n`.repeat(2));
    world.open().write(`CONNECT ${PUBLIC}:80 HTTP/1.1\r\n\r\nGET /never HTTP/1.0\r\n\r\n`);
    await until(() => world.seen('waiting').length === 3);
    await world.close();
    await until(() => world.seen('abandoned').length === 3);
    expect(world.seen('warned')).toEqual([]);
  });
});

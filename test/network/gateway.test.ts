/** @module-tag slow */
import { once } from 'node:events';
import { mkdirSync, readdirSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { openEgress } from '../../sidecar/src/sandbox/network/egress.js';
import { tempDir, until } from '../support/index.js';
import { createRunner, KEY, startUpstream } from './gateway-rig.js';

async function start(taskEnv = {}) {
  const upstream = await startUpstream();
  const env = { ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: `${upstream.url}/base/`, COPY: `key=${KEY}` };
  return { upstream, ...(await createRunner('claude', { env }).attempt(taskEnv)) };
}

it("puts the key in the header alone, and goes where the runner says, whatever the task's variables", async () => {
  const other = await startUpstream();
  const { upstream, post, provider, everythingInside } = await start({ ANTHROPIC_BASE_URL: other.url });
  const body = provider.env.ANTHROPIC_API_KEY;
  const dropped = { authorization: 'Bearer mine', 'x-http-method-override': 'DELETE', 'x-original-url': '/v1/files' };
  const headers = { 'x-api-key': body, 'anthropic-beta': body, host: 'example.com', ...dropped };

  expect(await post('/v1/messages?beta=true', { body, headers })).toMatchObject({ status: 200, body: 'ok' });
  const passed = { 'x-api-key': KEY, 'anthropic-beta': body, host: new URL(upstream.url).host };
  expect(upstream.requests).toMatchObject([{ url: '/base/v1/messages?beta=true', body, headers: passed }]);
  for (const name of Object.keys(dropped)) expect(upstream.requests[0].headers).not.toHaveProperty(name);
  expect(everythingInside).not.toContain(KEY);
  expect(other.requests).toEqual([]);
});

it('passes on model routes only', async () => {
  const { upstream, post, said } = await start();
  const paths = ['/v1/files', '/v1/messages/batches', '/v1/messages/../files', '/v1/messages/%2e%2e/files'];
  const odd = ['/v1%2fmessages', '//v1/messages', '/v1/messages/', '/v1/messages;x', '/v1\\messages', '/v1/messages#a'];
  for (const path of [...paths, ...odd, '/v1/messages?key=mine', '/v1/messages?beta=true&a=b', '@example.com/']) {
    expect((await post(path)).status, path).toBe(404);
  }
  expect((await post('/v1/messages', { method: 'DELETE', body: '' })).status).toBe(404);
  expect(upstream.requests).toEqual([]);
  expect(said[0]).toContain('refused POST /v1/files');
});

it("is no tunnel to the provider's host, but serves a client that asks the proxy for it", async () => {
  const { upstream, socket } = await start();
  const through = (authority: string) => {
    const link = connect(socket);
    link.write(`CONNECT ${authority} HTTP/1.1\r\n\r\nPOST /provider/v1/messages HTTP/1.0\r\n\r\n`);
    return text(link);
  };
  expect(await through(new URL(upstream.url).host)).toMatch(/^HTTP\/1.1 403/);
  expect(await through('127.0.0.1:28417')).toMatch(/200 OK.*ok$/s);
});

it('streams an answer, and blanks the key in it, even in two pieces', async () => {
  const { upstream, open } = await start();
  let finish = () => {};
  upstream.answer = (response) => {
    response.writeHead(401, { 'x-echo': KEY, 'retry-after': '7' }).write(`é bad ${KEY.slice(0, 9)}`);
    finish = () => response.end(`${KEY.slice(9)}, made`);
  };
  const answer = await open('/v1/messages');
  await once(answer, 'readable');
  expect(String(answer.read())).toBe('é bad ');
  finish();
  const blank = '*'.repeat(KEY.length);
  expect(await text(answer)).toBe(`${blank}, made`);
  expect(answer).toMatchObject({ statusCode: 401, headers: { 'x-echo': blank, 'retry-after': '7' } });
  expect(upstream.requests).toHaveLength(1);
});

it('gives a 502 for a redirect, a compressed answer and a provider that is down', async () => {
  const { upstream, post } = await start();
  upstream.answer = (response) => response.writeHead(307, { location: '/v1/files' }).end();
  expect(await post('/v1/messages')).toMatchObject({ status: 502, body: expect.stringContaining('redirect') });
  upstream.answer = (response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(KEY));
  expect((await post('/v1/messages', { headers: { 'accept-encoding': 'gzip' } })).status).toBe(502);
  expect(upstream.requests.map(({ headers }) => headers['accept-encoding'])).toEqual(['identity', 'identity']);
  upstream.stop();
  expect((await post('/v1/messages')).status).toBe(502);
});

it('breaks off when either end does', async () => {
  const { upstream, post, open } = await start();
  upstream.answer = (response) => response.write('half', () => response.destroy());
  await expect(post('/v1/messages')).rejects.toThrow('aborted');
  let isClosed = false;
  upstream.answer = (response) => response.on('close', () => (isClosed = true)).write('half');
  (await open('/v1/messages')).destroy();
  await until(() => isClosed);
});

it('refuses a body that is too large, and takes the next', async () => {
  const { post } = await start();
  expect((await post('/v1/messages', { body: Buffer.alloc(65 * 2 ** 20) })).status).toBe(413);
  expect((await post('/v1/messages')).status).toBe(200);
});

it('listens in a folder whose path is too long for a socket, and leaves nothing there', async () => {
  const folder = join(tempDir(), 'long'.repeat(40));
  mkdirSync(folder);
  const quiet = { setting: '', sidecar: '', say() {}, warn() {} };
  const egress = await openEgress({ folder, network: [], services: [], env: { MAVEN_OPTS: '-Xmx1g' }, ...quiet });
  expect(readdirSync(folder)).toEqual(['proxy']);
  expect(egress.env.MAVEN_OPTS).toMatch(/^-Xmx1g -Dhttp.proxyHost=/);
  egress.close();
  expect(readdirSync(folder)).toEqual([]);
});

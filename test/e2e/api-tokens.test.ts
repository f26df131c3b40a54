import { once } from 'node:events';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { openPeer, startHub, startPeer, startSidecar, type TestHub, tempFile, until } from '../support/index.js';
import { bearer, openStream, post, problemOf, queryStore } from './api-requests.js';

let hub: TestHub;
beforeAll(async () => {
  hub = await startHub({ admin_token: undefined, agent_token: 'fleet-token', trust_proxy: ['127.0.0.1'] });
});

const mint = (role, agent?: string) => hub.client.createToken({ name: `a-${role}`, role, agent });
const using = (token: string) => ({ url: hub.url, token });

/** A request that the hub has let in, and whose body is still to come. `outcome` is its status, or `cut`. */
async function admitted(method: string, path: string, headers: Record<string, string>) {
  const sending = request(hub.url + path, { method, headers: { ...headers, expect: '100-continue' } });
  const outcome = once(sending, 'response').then(
    ([response]) => response.resume().statusCode,
    () => 'cut',
  );
  await once(sending, 'continue');
  return { sending, outcome };
}

/** Written apart from the routes, so that a route which asks for too little fails here. */
function rolesFor(method: string, path: string) {
  if (path === '/api/whoami') return ['read', 'submit', 'maintain', 'admin', 'agent'];
  if (path.startsWith('/api/attempts')) return ['admin', 'agent'];
  if (path.startsWith('/api/tokens')) return ['admin'];
  if (method === 'post' && /\/(review|land)$/.test(path)) return ['maintain', 'admin'];
  if (method === 'get') return ['read', 'submit', 'maintain', 'admin'];
  return /^\/api\/(agents|queue|budget)|\/cost$/.test(path) ? ['admin'] : ['submit', 'maintain', 'admin'];
}

describe('roles', () => {
  it('guard every route', async () => {
    const { paths } = await (await fetch(`${hub.url}/openapi.json`)).json();
    const tokens = await Promise.all(['read', 'submit', 'maintain', 'admin', 'agent'].map((role) => mint(role)));
    const routes = Object.entries(paths).flatMap(([path, item]) => Object.keys(item).map((method) => [method, path]));
    expect(routes.length).toBeGreaterThan(35);
    for (const [method, path] of routes.filter(([, path]) => path !== '/health')) {
      const call = async (headers = {}) => {
        const response = await fetch(hub.url + path.replace(/{\w+}/g, '1'), { method: method.toUpperCase(), headers });
        await response.body?.cancel();
        return response.status;
      };
      const admitted = [];
      for (const { role, token } of tokens) if (![401, 403].includes(await call(bearer(token)))) admitted.push(role);
      const route = `${method} ${path}`;
      expect({ route, admitted, none: await call() }).toEqual({ route, admitted: rolesFor(method, path), none: 401 });
    }
  });

  it('are explained in a refusal, which stores nothing', async () => {
    const task = { command: 'true', name: 'refused' };
    const anonymous = await fetch(`${hub.url}/api/tasks`, { method: 'POST', body: JSON.stringify(task) });
    expect(anonymous.headers.get('www-authenticate')).toBe('Bearer');
    expect((await problemOf(anonymous)).detail).toMatch(/Authorization: Bearer/);
    const reader = post(hub, '/api/tasks', task, bearer((await mint('read')).token));
    expect(await problemOf(reader)).toMatchObject({ code: 'forbidden', detail: expect.stringMatching(/submit.*read/) });
    expect(await hub.client.tasks({ q: 'refused' }).all()).toEqual([]);
  });

  it('guard the socket before the upgrade', async () => {
    await expect(openPeer(using('wrong'))).rejects.toThrow(/401/);
    await expect(openPeer(using((await mint('submit')).token))).rejects.toThrow(/403/);
    await startPeer(using('fleet-token'), { slots: 0 });
  });
});

describe('a token', () => {
  it('is shown once, and is in neither the store nor the log', async () => {
    const { token, ...listed } = await mint('submit');
    expect(await hub.client.tokens().all()).toContainEqual(listed);
    const files = readdirSync(hub.dataDir).filter((name) => name.startsWith('muster.db'));
    const written = files.map((name) => readFileSync(join(hub.dataDir, name), 'latin1')).join() + hub.process.stdout;
    expect(written).toContain(listed.id);
    expect(written).not.toContain(token);
    expect(written).not.toContain(hub.token);
  });

  it('is made for the admin at the first start, in a private file', () => {
    expect(statSync(join(hub.dataDir, 'admin-token')).mode & 0o777).toBe(0o600);
    expect(statSync(hub.dataDir).mode & 0o777).toBe(0o700);
    expect(readFileSync(join(hub.dataDir, 'hub-url'), 'utf8').trim()).toBe(hub.url);
  });

  it('that is bound keeps to its name, and closes that name to unbound ones', async () => {
    const squatter = await startPeer(using('fleet-token'), { name: 'mini', slots: 0 });
    const { token } = await mint('agent', 'mini');
    await squatter.closed;
    for (const [secret, name] of [
      ['fleet-token', 'mini'],
      [token, 'other'],
    ]) {
      const peer = await openPeer(using(secret));
      peer.send({ type: 'hello', protocol: 1, name, instance_id: 'one', slots: 0, runners: [] });
      expect(await peer.next('error')).toMatchObject({ code: 'forbidden' });
    }
    await until(async () => (await hub.client.agent('mini')).status === 'offline');
    await startPeer(using(token), { name: 'mini', slots: 0 });
  });

  it('takes its sockets, streams and waits with it when revoked', async () => {
    const { id, token } = await mint('admin');
    const task = await hub.client.submit({ runner: 'nobody' });
    const waiting = hub.fetch(`/api/tasks/${task.id}?wait=60s`, { headers: bearer(token) });
    const peer = await startPeer(using(token), { slots: 0 });
    const events = await openStream(hub, '/api/events', bearer(token));
    const log = await openStream(hub, `/api/tasks/${task.id}/logs?follow=true`, bearer(token));
    const bystander = await openStream(hub, '/api/events');
    await hub.client.revokeToken(id);
    await Promise.all([peer.closed, events.ended]);
    expect(await log.ended).toBe('cut');
    expect((await waiting).status).toBe(401);
    await expect(hub.client.revokeToken(id)).rejects.toMatchObject({ code: 'not_found' });
    await hub.client.cancel(task.id);
    await until(() => bystander.events().some(({ data }) => data.type === 'cancelled'));
  });

  it.each([
    ['/api/tokens', { name: 'late', role: 'admin' }],
    ['/api/tasks', { runner: 'nobody', name: 'late' }],
  ])('does nothing with a body for %s that arrives after it was revoked', async (path, body) => {
    const { id, token } = await mint('admin');
    const { sending, outcome } = await admitted('POST', path, bearer(token));
    await hub.client.revokeToken(id);
    sending.end(JSON.stringify(body));
    expect(await outcome).toBe(401);
    expect(await hub.client.tasks({ q: 'late' }).all()).toEqual([]);
    expect(await hub.client.tokens().all()).not.toContainEqual(expect.objectContaining({ name: 'late' }));
  });

  it.each([
    ['revoked', (id: string) => hub.client.revokeToken(id)],
    ['displaced', () => mint('agent', 'displaced')],
  ])('loses its upload when %s', async (name, withdraw) => {
    const { id, token } = await mint('agent');
    const peer = await startPeer(using(token), { name, runners: [{ name }], allow_commands: false });
    const task = await hub.client.submit({ runner: name });
    await peer.accept();
    const path = `/api/attempts/${task.id}/1/artifacts/${name}`;
    const { sending, outcome } = await admitted('PUT', path, { ...bearer(token), 'muster-agent': name });
    const rows = async () => (await queryStore(hub, `SELECT id FROM artifacts WHERE name = '${name}'`)).length;
    sending.write('the start');
    await until(rows);
    await withdraw(id);
    await until(async () => (await rows()) === 0);
    expect(await outcome).toBe('cut');
    expect(hub.process.stdout).not.toContain('a request failed');
  });

  it('is rotated under a running task, which runs once', async () => {
    const old = await mint('agent', 'rotating');
    const tokenFile = tempFile('token', old.token);
    const sidecar = await startSidecar(hub, { name: 'rotating', token_file: tokenFile });
    const { id } = await hub.client.submit({ command: 'until [ -e go ]; do sleep 0.05; done; echo done' });
    await hub.untilStatus(id, 'running');
    tempFile('token', `${(await mint('agent', 'rotating')).token}\n`, join(tokenFile, '..'));
    await hub.client.revokeToken(old.id);
    await sidecar.untilLog('connected to the hub', 2);
    tempFile('go', '', sidecar.home);
    expect(await hub.client.wait(id)).toMatchObject({ assignment_generation: 1, result: { output: 'done\n' } });
  });
});

it('slows an address after 30 failed logins, and never a valid token or another address', async () => {
  const login = (address: string, token: string) =>
    hub.fetch('/api/whoami', { headers: { ...bearer(token), 'x-forwarded-for': address } });
  for (let count = 0; count < 30; count++) expect((await login('192.0.2.1', 'mistyped')).status).toBe(401);
  const limited = await login('192.0.2.1', 'mistyped');
  expect(Number(limited.headers.get('retry-after'))).toBeGreaterThan(0);
  expect(await problemOf(limited)).toMatchObject({ status: 429, detail: expect.stringContaining('30 failed logins') });
  expect((await login('192.0.2.1', hub.token)).status).toBe(200);
  expect((await login('192.0.2.2', 'mistyped')).status).toBe(401);
});

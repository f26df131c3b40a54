/** @module-tag slow */
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import {
  createDatabase,
  describePostgres,
  describeStores,
  runCli,
  startHub,
  startPeer,
  startSidecar,
  type TestHub,
  tempDir,
  tempFile,
  until,
} from '../support/index.js';
import { bearer, openStream, post, problemOf } from './api-requests.js';

const DAY_MS = 86_400_000;
const whoami = (hub: TestHub, token: string) => hub.fetch('/api/whoami', { headers: bearer(token) });

/** A clock for a process, which the test can set ahead or back while the process runs. */
function movableClock(aheadMs = 0) {
  const folder = tempDir();
  const set = (ms: number) => tempFile('ahead', String(ms), folder);
  const script = `const { now } = Date; const { readFileSync } = require('node:fs'); let ahead = 0;
    Date.now = () => now() + (ahead = Number(readFileSync(${JSON.stringify(set(aheadMs))}, 'utf8') || ahead));`;
  return { set, env: { NODE_OPTIONS: `--require ${tempFile('clock.cjs', script)}` } };
}

describeStores('a token that expires', (store) => {
  let hub: TestHub;
  beforeAll(async () => {
    hub = await startHub(await store.settings());
  });

  it('says when, and then takes its sockets, streams and waits with it', async () => {
    const task = await hub.client.submit({ runner: 'nobody' });
    const made = await hub.client.createToken({ name: 'brief', role: 'admin', expires_in: '3s' });
    const { token, expires_at } = made;
    expect(Date.parse(expires_at) - Date.parse(made.created_at)).toBe(3_000);
    expect(await (await whoami(hub, token)).json()).toEqual({ name: 'brief', role: 'admin', agent: null, expires_at });
    const waiting = hub.fetch(`/api/tasks/${task.id}?wait=60s`, { headers: bearer(token) });
    const peer = await startPeer({ url: hub.url, token }, { slots: 0 });
    const events = await openStream(hub, '/api/events', bearer(token));

    const detail = `the token expired at ${expires_at}`;
    expect(await peer.next('error')).toMatchObject({ code: 'unauthorized', message: expect.stringContaining(detail) });
    expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(expires_at));
    await Promise.all([peer.closed, events.ended]);
    expect(await problemOf(waiting)).toMatchObject({ status: 401, detail });
    // These are no failed logins, whose limit would hide the reason.
    for (let count = 0; count < 35; count++) expect(await problemOf(whoami(hub, token))).toMatchObject({ detail });
    expect((await hub.cli(['ls', '--token', token])).stderr).toContain(detail);
    await until(async () => /brief +admin .* expired \w+ ago/.test((await hub.cli(['token', 'ls'])).stdout));
    expect((await whoami(hub, (await hub.client.createToken({ name: 'brief', role: 'read' })).token)).status).toBe(200);
  });

  it('makes no token that outlives it', async () => {
    const maker = await hub.client.createToken({ name: 'maker', role: 'admin', expires_in: '1h' });
    const make = (expires_in?: string) =>
      post(hub, '/api/tokens', { name: 'made', role: 'admin', expires_in }, bearer(maker.token));
    expect(await problemOf(make('61m'))).toMatchObject({ status: 403, detail: expect.stringContaining('outlives') });
    expect(await (await make()).json()).toMatchObject({ expires_at: maker.expires_at });
    expect((await (await make('59m')).json()).expires_at < maker.expires_at).toBe(true);
    for (const bad of ['0s', '5', '366d', 'soon']) expect((await make(bad)).status).toBe(400);
  });

  it('is made and listed by the CLI, and doctor says when it expires', async () => {
    const made = await hub.cli(['token', 'create', 'yearly', '--agent', 'yearly', '--expires-in', '365d']);
    expect(made.stderr).toMatch(/it expires at \d{4}-/);
    expect((await hub.cli(['token', 'ls'])).stdout).toMatch(/yearly +agent .* in 36[45]d/);
    const flags = ['--hub', hub.url, '--token', made.stdout.trim(), '--name', 'yearly', '--allow-commands'];
    expect((await runCli(['doctor', ...flags])).stdout).toMatch(/token "yearly", which expires at \S+, in 36[45]d/);
    expect((await hub.cli(['token', 'create', 'x', '--role', 'read', '--expires-in', '5'])).stderr).toContain(
      'no unit',
    );
  });
});

it('leaves a sidecar at its work, which it delivers with a new token', async () => {
  const clock = movableClock();
  const hub = await startHub({ agent_token: 'fleet-token' }, { env: clock.env });
  const old = await hub.client.createToken({ name: 'mini', role: 'agent', agent: 'mini', expires_in: '2m' });
  const tokenFile = tempFile('token', old.token);
  const sidecar = await startSidecar(hub, { name: 'mini', token_file: tokenFile });
  const { id } = await hub.client.submit({ command: 'until [ -e go ]; do sleep 0.05; done; echo done' });
  await hub.untilStatus(id, 'running');
  clock.set(120_000);
  await until(() => sidecar.process.stdout.includes(`unauthorized: the token expired at ${old.expires_at}`));
  tempFile('go', '', sidecar.home);

  const start = (token: string) =>
    runCli(['sidecar', '--hub', hub.url, '--token', token, '--name', 'mini', '--allow-commands']);
  expect((await start(old.token)).stderr).toContain('the token expired at');
  expect((await start('fleet-token')).stderr).toContain('may not act as the sidecar mini');

  const { token } = await hub.client.createToken({ name: 'mini', role: 'agent', agent: 'mini' });
  tempFile('token', token, join(tokenFile, '..'));
  expect(await hub.client.wait(id)).toMatchObject({ assignment_generation: 1, result: { output: 'done\n' } });
});

it('expires when the clock jumps past it, stays so when the clock goes back, and is forgotten in time', async () => {
  const clock = movableClock();
  const hub = await startHub({}, { env: clock.env });
  const make = (name: string, expires_in: string, agent?: string) =>
    hub.client.createToken({ name, role: agent ? 'agent' : 'read', agent, expires_in });
  const [first] = await Promise.all([make('first', '40d'), make('bound', '40d', 'mini'), make('second', '100d')]);
  const expired = async () => (await hub.client.tokens().all()).flatMap((each) => (each.expired ? each.name : []));
  const events = await openStream(hub, '/api/events', bearer(first.token));
  clock.set(41 * DAY_MS);
  await events.ended;
  await until(async () => (await expired()).length === 2);
  clock.set(0);
  expect((await problemOf(whoami(hub, first.token))).detail).toContain('expired');
  clock.set(101 * DAY_MS);
  await until(async () => (await expired()).includes('second'));
  expect((await expired()).sort()).toEqual(['bound', 'second']);
});

describePostgres('hubs whose clocks differ', () => {
  it("all end a token by the database's clock", async () => {
    const settings = { database_url: await createDatabase(), admin_token: 'shared-admin-token' };
    const hubs = await Promise.all([DAY_MS, -DAY_MS].map((ms) => startHub(settings, { env: movableClock(ms).env })));
    const { token, expires_at } = await hubs[0].client.createToken({ name: 'brief', role: 'read', expires_in: '3s' });
    const streams = await Promise.all(hubs.map((hub) => openStream(hub, '/api/events', bearer(token))));
    const endedAt = await Promise.all(streams.map(({ ended }) => ended.then(() => Date.now())));
    for (const time of endedAt) expect(time).toBeGreaterThanOrEqual(Date.parse(expires_at) - 5);
    for (const hub of hubs) expect((await problemOf(whoami(hub, token))).detail).toContain('expired');
  });
});

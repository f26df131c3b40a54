import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { runCli, startHub, startPeer, startSidecar, tempDir, tempFile } from '../support/index.js';
import { bearer, openStream } from './api-requests.js';

describe('a hub that is told to stop', () => {
  it('finishes a request under way, ends its waits and streams, and costs no running work', async () => {
    const hub = await startHub({ admin_token: undefined });
    const { token } = hub;
    const sidecar = await startSidecar(hub);
    const { id } = await hub.client.submit({
      command: 'echo ran >> runs; until [ -e go ]; do sleep 0.05; done; cat runs',
    });
    const waiting = hub.fetch(`/api/tasks/${id}?wait=60s`);
    await hub.untilStatus(id, 'running');
    const events = await openStream(hub, '/api/events');
    const log = await openStream(hub, `/api/tasks/${id}/logs?follow=true`);
    const slow = request(`${hub.url}/api/tasks`, {
      method: 'POST',
      headers: { ...bearer(token), expect: '100-continue' },
    });
    await once(slow, 'continue');

    hub.signal('SIGTERM');
    expect(await (await waiting).json()).toMatchObject({ status: 'running' });
    expect([await events.ended, await log.ended]).toEqual(['whole', 'cut']);
    const [answer] = await once(slow.end('{"runner":"absent"}'), 'response');
    expect(answer.resume().statusCode).toBe(201);
    expect(await hub.exited).toMatchObject({ code: 0 });
    expect(hub.logs.filter(({ level }) => level >= 40)).toEqual([]);

    tempFile('go', '', sidecar.home);
    await hub.start();
    expect(hub.token).toBe(token);
    expect(await hub.client.wait(id)).toMatchObject({ assignment_generation: 1, result: { output: 'ran\n' } });
    expect(await hub.client.tasks().all()).toHaveLength(2);
  });
});

it('says in one line why it cannot start', async () => {
  const hub = await startHub();
  const notPem = tempFile('cert.pem', 'not a certificate');
  const cases: [string[], RegExp][] = [
    [['--port', String(hub.port)], /cannot listen on 127.0.0.1:\d+: the port is in use/],
    [['--data-dir', hub.dataDir], /another hub is using/],
    [['--tls-cert', `${notPem}.gone`, '--tls-key', notPem], /tls_cert: cannot read .*gone: no such file/],
    [['--tls-cert', notPem, '--tls-key', notPem], /not a PEM certificate and its key/],
    [['--trust-proxy', 'nonsense'], /trust_proxy: .*nonsense/],
    [['--webhooks', JSON.stringify([{ url: hub.url, secret: 'whsec_!' }])], /webhooks\[0].secret: .*base64/],
  ];
  for (const [flags, message] of cases) {
    const { code, stderr } = await runCli(['hub', ...flags], { env: { MUSTER_PORT: '0' } });
    expect(code).not.toBe(0);
    expect(stderr.trim().split('\n')).toEqual([expect.stringMatching(message)]);
  }
});

it('is restored from a backup that was taken while it worked', async () => {
  const hub = await startHub();
  const peer = await startPeer(hub);
  const done = await hub.client.submit({ command: 'true' });
  await peer.finish(await peer.accept(), { result: { output: 'kept' } });
  await peer.close();
  const { token } = await hub.client.createToken({ name: 'reader', role: 'read' });
  const queued = await hub.client.submit({ command: 'later' });

  const dataDir = tempDir();
  const file = join(dataDir, 'muster.db');
  const backUp = () => runCli(['backup', file], { env: { MUSTER_DATA_DIR: hub.dataDir } });
  let outcome: Awaited<ReturnType<typeof backUp>> | undefined;
  const backingUp = backUp().then((result) => {
    outcome = result;
  });
  while (!outcome) await Promise.race([backingUp, hub.client.submit({ runner: 'absent' })]);
  expect(outcome).toMatchObject({ code: 0 });
  expect(readdirSync(dataDir)).toEqual(['muster.db']);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect((await backUp()).stderr).toMatch(/already exists/);
  const lost = await hub.client.submit({ runner: 'absent' });

  const restored = await startHub({ data_dir: dataDir });
  const read = (id: string) => restored.fetch(`/api/tasks/${id}`, { headers: bearer(token) });
  expect(await (await read(done.id)).json()).toMatchObject({ status: 'completed', result: { output: 'kept' } });
  expect((await read(lost.id)).status).toBe(404);
  const { counts } = await restored.client.dashboard();
  expect(await restored.client.tasks({ status: ['queued'] }).all()).toHaveLength(counts.queued);
  expect((await (await startPeer(restored)).accept()).task_id).toBe(queued.id);
});

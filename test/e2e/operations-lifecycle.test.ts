/** @module-tag slow */
import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { startHub as startInProcess } from '../../hub/src/index.js';
import { loadHubSettings } from '../../hub/src/settings.js';
import { createLogger } from '../../shared/src/node/logger.js';
import { onCleanup, runCli, startHub, startPeer, startSidecar, tempDir, tempFile } from '../support/index.js';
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

it('says in one line why it cannot start, and lets go of its folder', async () => {
  const start = (flags: object) =>
    startInProcess(loadHubSettings({ flags: { port: 0, ...flags } }), createLogger('hub', 'silent'));
  const [taken, data_dir] = [tempDir(), tempDir()];
  const first = await start({ data_dir: taken });
  onCleanup(first.stop);
  const notPem = tempFile('cert.pem', 'not a certificate');
  const cases: [object, RegExp][] = [
    [{ port: new URL(first.url).port }, /^cannot listen on 127.0.0.1:\d+: the port is in use.*$/],
    [{ data_dir: taken }, /^another hub is using.*$/],
    [{ tls_cert: `${notPem}.gone`, tls_key: notPem }, /^tls_cert: cannot read .*gone: there is no such file$/],
    [{ tls_cert: notPem, tls_key: notPem }, /^.*not a PEM certificate and its key.*$/],
    [{ trust_proxy: 'nonsense' }, /^trust_proxy: .*nonsense$/],
    [{ webhooks: [{ url: first.url, secret: 'whsec_!' }] }, /^webhooks\[0].secret: .*base64$/],
  ];
  for (const [flags, message] of cases) {
    const refusal = { name: 'UserError', message: expect.stringMatching(message) };
    await expect(start({ data_dir, ...flags })).rejects.toMatchObject(refusal);
  }
  await (await start({ data_dir })).stop();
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

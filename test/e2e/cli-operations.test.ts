/** @module-tag slow */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import {
  MUSTER,
  onCleanup,
  runCli,
  startHub,
  startPeer,
  startProcess,
  startSidecar,
  type TestHub,
  until,
} from '../support/index.js';

let hub: TestHub;
beforeAll(async () => {
  hub = await startHub({
    admin_token: undefined,
    sweep_interval: '200ms',
    monthly_budget_usd: 10,
    circuit_threshold: 1,
  });
});

it('finds the local hub and its saved token, and sends that token nowhere else', async () => {
  const env = { MUSTER_DATA_DIR: hub.dataDir };
  expect((await runCli(['status'], { env })).stdout).toContain(hub.url);

  const seen = [];
  const other = createServer((request, response) => {
    seen.push(request.headers.authorization);
    response.writeHead(401).end('{"code":"unauthorized","detail":"no"}');
  });
  await once(other.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => other.close());
  const { stderr } = await runCli(['status', '--hub', `http://127.0.0.1:${other.address().port}`], { env });
  expect(seen).toEqual([undefined]);
  expect(stderr).toContain('needs a token');
});

it('shows issues, spend and circuits, and acts on an agent', async () => {
  const peer = await startPeer(hub, { name: 'mini', runners: [{ name: 'claude' }] });
  await hub.client.submit({ runner: 'claude', max_retries: 0 });
  const failure = { code: 'provider_error', message: 'overloaded' };
  await peer.finish(await peer.accept(), { outcome: 'failed', failure, usage: { cost_usd: 2.5 } });
  await until(async () => (await hub.client.issues().all()).length === 2);

  const { stdout } = await hub.cli(['status']);
  for (const text of ['dead_letter', 'circuit_open', 'claude on mini', '$2.50', 'of $10.00 (25%)'])
    expect(stdout).toContain(text);
  expect((await hub.cli(['agents'])).stdout).toMatch(/mini +online .*claude \(circuit open/);
  await hub.cli(['reset-circuits', 'mini']);
  expect((await hub.cli(['agents', 'mini'])).stdout).toMatch(/claude +ready .*1 provider_error/);
  expect(JSON.parse((await hub.cli(['drain', 'mini', '--json'])).stdout).status).toBe('draining');
  expect((await hub.cli(['resume', 'mini'])).stdout).toContain('is online');
  await peer.close();
  await until(async () => (await hub.client.agent('mini')).status === 'offline');
  await hub.cli(['remove-agent', 'mini']);
  expect(await hub.client.agents().all()).toEqual([]);
});

it('prints a line that starts a sidecar with an agent token, and revokes that by name', async () => {
  const { stdout, stderr } = await hub.cli(['token', 'create', 'laptop', '--agent', 'laptop-1']);
  const line = /^ +(MUSTER_TOKEN=.*)$/m.exec(stderr)?.[1];
  expect(line).toContain(stdout.trim());
  const anywhere = line.replace(' --sandbox', '');
  startProcess([
    'sh',
    '-c',
    `muster() { exec env MUSTER_TOKEN="$MUSTER_TOKEN" ${MUSTER.join(' ')} "$@"; }; ${anywhere}`,
  ]);
  expect(await hub.run({ command: 'true' })).toMatchObject({ status: 'completed', agent: 'laptop-1' });
  expect((await hub.cli(['token', 'ls'])).stdout).toMatch(/laptop +agent +laptop-1/);
  await hub.cli(['token', 'revoke', 'laptop']);
  expect(await hub.client.tokens().all()).toEqual([]);
});

it('has doctor fail, and say what to fix', async () => {
  const { code, stdout } = await hub.cli(['doctor', '--allow-commands', '--token', 'wrong']);
  expect(code).toBe(1);
  expect(stdout).toMatch(/^ok .*\n(.*\n)*FAIL .*token is refused.*\n +fix: /m);
});

it('takes the flags that find the hub ahead of a command of two words', async () => {
  const flags = ['--hub', hub.url, '--token-file', join(hub.dataDir, 'admin-token')];
  expect(await runCli([...flags, 'queue', 'pause'])).toMatchObject({ code: 0, stdout: 'the queue is paused\n' });
  expect((await hub.client.dashboard()).paused).toBe(true);
  await hub.client.resumeQueue();
});

it('drains a sidecar on a signal, ignores its echo, and hands the work back on a later one', async () => {
  const sidecar = await startSidecar(hub);
  const { id } = await hub.client.submit({ command: 'sleep 300' });
  await hub.untilStatus(id, 'running');
  sidecar.signal('SIGTERM');
  sidecar.signal('SIGINT');
  await until(async () => (await hub.client.agent(sidecar.name)).status === 'draining');
  expect((await hub.cli(['wait', id, '--timeout', '600ms'])).code).toBe(124);
  expect((await hub.client.task(id)).status).toBe('running');
  expect((await sidecar.stop()).code).toBe(0);
  expect(await hub.client.attempts(id).all()).toMatchObject([{ outcome: 'released' }]);
});

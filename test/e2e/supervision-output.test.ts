/** @module-tag slow */
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { onCleanup, startHub, startSidecar, type TestHub, type TestSidecar, until } from '../support/index.js';

const MIB = 1024 * 1024;
const SECRET = 'sk-first-half-second-half';
const PEM_LINES = ['-----BEGIN KEY-----', 'TUlJRXZRSUJBREFO', '-----END KEY-----'];
let hub: TestHub;
let sidecar: TestSidecar;

beforeAll(async () => {
  hub = await startHub({ heartbeat_interval: '1s' });
  const env = {
    CANARY: 'canary-value',
    MUSTER_TOKEN: hub.token,
    COPY: hub.token,
    API_KEY: SECRET,
    SHARED: 'shared-value',
  };
  const runners = { agent: { command: ['sh'], pass_env: ['API_KEY', 'SHARED', 'COPY', 'MUSTER_*'] } };
  sidecar = await startSidecar(hub, { runners }, { env });
});

function filesHolding(text, folder) {
  const paths = readdirSync(folder, { recursive: true }).map((name) => join(folder, name));
  return paths.filter((path) => statSync(path).isFile() && readFileSync(path).includes(text));
}

it("keeps the sidecar's own variables and its token from a task", async () => {
  const { output } = (await hub.run({ command: 'env', env: { OWN: 'own-value' } })).result;
  expect(output).toMatch(/^OWN=own-value$/m);
  expect(output).toMatch(/^LANG=C.UTF-8$/m);
  expect(output).not.toMatch(/CANARY|MUSTER_TOKEN|COPY|API_KEY|SHARED/);
  const passed = (await hub.run({ runner: 'agent', prompt: 'env' })).result.output;
  expect(passed).toMatch(/^SHARED=shared-value$/m);
  expect(passed).toMatch(/^API_KEY=\[masked\]$/m);
  expect(passed).not.toMatch(/CANARY|MUSTER_TOKEN|COPY/);
});

it('masks a secret printed in two halves, in the stream, the API and the database', async () => {
  const prompt = `half() { printf %s "$API_KEY" | cut -c"$1" | tr -d '\\n'; }
    half -12; half -12 >&2; sleep 0.2; half 13-; half 13- >&2; exit 1`;
  const { id } = await hub.client.submit({ runner: 'agent', prompt, max_retries: 0 });
  const live = await (await hub.fetch(`/api/tasks/${id}/logs?follow=true`)).text();
  const { result, failure } = await hub.client.wait(id);
  expect([live, result.output]).toEqual(['[masked][masked]', '[masked]']);
  expect(failure.message).toMatch(/\n\[masked\]$/);
  expect(filesHolding('[masked]', hub.dataDir)).not.toEqual([]);
  for (const half of [SECRET.slice(0, 12), SECRET.slice(12)]) expect(filesHolding(half, hub.dataDir)).toEqual([]);
});

it("masks a task's own secret of three lines, whole and line by line, and the token", async () => {
  const command = `echo "$SIGNING_KEY"; echo "$SIGNING_KEY" | sed 's/^/> /'; grep -o 'test-admin[^"]*' sidecar.json`;
  const { id, result } = await hub.run({ command, env: { SIGNING_KEY: PEM_LINES.join('\n') } });
  const expected = '[masked]\n> [masked]\n> [masked]\n> [masked]\n[masked]\n';
  expect([result.output, await hub.client.logText(id)]).toEqual([expected, expected]);
});

it.skipIf(process.platform !== 'linux')('outlasts an endless flood whose reader never reads', async () => {
  const figure = (file, name) =>
    Number(new RegExp(`${name}:\\s+(\\d+)`).exec(readFileSync(`/proc/${file}`, 'utf8'))[1]);
  const before = [hub, sidecar].map(({ pid }) => figure(`${pid}/status`, 'VmRSS'));
  const { id } = await hub.client.submit({ command: 'echo $$; exec yes' });
  const headers = { authorization: `Bearer ${hub.token}` };
  const reader = get(`${hub.url}/api/tasks/${id}/logs?follow=true`, { headers }, (response) => response.pause());
  reader.on('error', () => {});
  onCleanup(() => reader.destroy());
  await until(() => figure(`${sidecar.pid}/io`, 'rchar') > 300 * MIB, 50_000);
  expect((await hub.run({ command: 'echo meanwhile' })).result.output).toBe('meanwhile\n');
  const grownKib = [hub, sidecar].map(({ pid }, index) => figure(`${pid}/status`, 'VmHWM') - before[index]);
  await hub.client.cancel(id);
  expect(Math.max(...grownKib) * 1024, `KiB grown: ${grownKib}`).toBeLessThan(150 * MIB);
  await until(async () => (await hub.client.attempts(id).all())[0].outcome === 'cancelled');
  const log = await hub.client.logText(id);
  expect([/^\d+\ny\n/.test(log), /\n\[.*cut.*\]\n/.test(log), log.length < 33 * MIB]).toEqual([true, true, true]);
  expect(sidecar.logs.filter(({ msg }) => msg === 'connected to the hub')).toHaveLength(1);
});

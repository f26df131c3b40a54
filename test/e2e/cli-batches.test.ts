import { resolve } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { startHub, startSidecar, type TestHub, tempFile } from '../support/index.js';

let hub: TestHub;
beforeAll(async () => {
  hub = await startHub();
  await startSidecar(hub);
});

it('runs the example batch, passing results on', async () => {
  const { code, stdout } = await hub.cli(['submit', '-f', resolve('docs/examples/diamond.yaml'), '--wait']);
  expect(code).toBe(0);
  expect(stdout).toMatch(/Tasks +4 completed/);
  const tasks = await hub.client.tasks({ batch_id: stdout.split('\n')[0] }).all();
  expect(tasks.find(({ spec }) => spec.name === 'report')?.result?.output).toBe('product=60 sum=12\n');
  expect((await hub.cli(['batches'])).stdout).toMatch(/diamond +ended .*4 completed/);
});

it('shows the plan of the agent example, and submits nothing', async () => {
  const { code, stdout } = await hub.cli(['submit', '-f', resolve('docs/examples/friday.yaml'), '--dry-run']);
  expect(code).toBe(0);
  expect(stdout).toMatch(/dates +claude, then codex .*#412/);
  expect(await hub.client.tasks({ q: 'migration' }).all()).toEqual([]);
});

it('fails for CI when a task does, and retries and cancels a batch by its name', async () => {
  const input = '{"name":"first","command":"exit 2"}\r\n{"command":"true","depends_on":["first"]}\r\n';
  const flags = ['--name', 'nightly', '--max-retries', '0', '--wait'];
  const { code, stdout } = await hub.cli(['submit', '-f', '-', ...flags], {
    input: Buffer.from(`\uFEFF${input}`, 'utf16le'),
  });
  expect(code).toBe(1);
  expect(stdout).toMatch(/dead_letter .*first +exit_code.*\n.*cancelled .*dependency_failed/);

  await hub.cli(['queue', 'pause']);
  expect((await hub.cli(['retry', '--batch', 'nightly'])).stdout).toContain('2 queued');
  expect((await hub.cli(['cancel', '--batch', 'nightly'])).stdout).toContain('2 cancelled');
  expect((await hub.cli(['queue', 'resume'])).stdout).toBe('the queue is running\n');
  const waited = await hub.cli(['wait', '--batch', 'nightly', '--json']);
  expect([waited.code, JSON.parse(waited.stdout).tasks.length]).toEqual([1, 2]);
});

it('names the line of a fault that only the hub can find, and stores nothing', async () => {
  const unknown = '01900000-0000-7000-8000-000000000000';
  const file = tempFile('t.yaml', `- command: echo orphan\n- command: echo orphan\n  depends_on: [${unknown}]\n`);
  const { code, stderr } = await hub.cli(['submit', '-f', file]);
  expect(code).toBe(1);
  expect(stderr).toContain(`${file}:3: task 2: depends_on: `);
  expect(await hub.client.tasks({ q: 'orphan' }).all()).toEqual([]);
});

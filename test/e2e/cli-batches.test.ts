/** @module-tag slow */
import { resolve } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { startHub, startSidecar, type TestHub, tempFile } from '../support/index.js';

const UNKNOWN = '01900000-0000-7000-8000-000000000000';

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
  const file = tempFile('t.yaml', `- command: echo orphan\n- command: echo orphan\n  depends_on: [${UNKNOWN}]\n`);
  const { code, stderr } = await hub.cli(['submit', '-f', file]);
  expect(code).toBe(1);
  expect(stderr).toContain(`${file}:3: task 2: depends_on: `);
  expect(await hub.client.tasks({ q: 'orphan' }).all()).toEqual([]);
});

it('shows what each task of a chain waits for, starts from and inherits', async () => {
  const { stdout } = await hub.cli(['submit', '-f', resolve('docs/examples/chain.yaml'), '--dry-run']);
  expect(stdout).toMatch(
    /plan +claude +- +- .*\n.*implement +claude +plan +plan .*\n.*review +codex +implement +implement/,
  );
});

it.each([
  ['a name in a file of one task', '{prompt: p, follow_up_of: plan}', /:1: follow_up_of: there is no task "plan"/],
  [
    'a cycle',
    '[{name: a, follow_up_of: b}, {name: b, prompt: p, starts_from: [a]}]',
    /follow_up_of: .*"a" -> "b" -> "a"/,
  ],
  [
    'a source with no workspace, beside a stored one',
    `[{name: a, prompt: p}, {prompt: p, starts_from: [${UNKNOWN}, a]}]`,
    /task 2: starts_from: "a" has no workspace/,
  ],
  [
    'a follow-up that contradicts itself',
    `{follow_up_of: ${UNKNOWN}, command: c, runner: claude}`,
    /command: is for the shell runner/,
  ],
])('refuses %s alike with and without --dry-run', async (_, input, message) => {
  const [dry, real] = await Promise.all(
    [['--dry-run'], []].map((flags) => hub.cli(['submit', '-f', '-', ...flags], { input })),
  );
  expect(dry).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
  expect(real.stderr).toBe(dry.stderr);
});

it('takes a part of an id in a flag beside a file, also in a dry run', async () => {
  const { id } = await hub.client.submit({ runner: 'absent', workspace: { repo: '/srv/app' } });
  const args = ['submit', '-f', tempFile('t.yaml', '- runner: absent\n'), '--starts-from', id.slice(-8)];
  const [dry, real] = await Promise.all([hub.cli([...args, '--dry-run']), hub.cli(args)]);
  expect(dry).toMatchObject({ code: 0, stderr: expect.stringContaining('only the hub can check') });
  expect(await hub.client.tasks({ batch_id: real.stdout.trim() }).all()).toMatchObject([
    { spec: { starts_from: [id] } },
  ]);
});

it('takes an empty prompt, and says so', async () => {
  const input = '- {runner: a, prompt: ""}\n- {runner: a, prompt: " "}\n- {runner: a, prompt: Go}';
  const { code, stderr } = await hub.cli(['submit', '-f', '-', '--dry-run'], { input });
  expect(code).toBe(0);
  expect(stderr).toContain('the prompt of 2 tasks is empty');
});

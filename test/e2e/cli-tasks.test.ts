/** @module-tag slow */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  MUSTER,
  runProcess,
  startHub,
  startPeer,
  startSidecar,
  type TestHub,
  tempDir,
  tempFile,
  until,
  untilGone,
} from '../support/index.js';

let hub: TestHub;
beforeAll(async () => {
  hub = await startHub();
  await startSidecar(hub, { runners: { echo: { command: ['cat'] } } });
});

const json = async (args: string[]) => JSON.parse((await hub.cli([args[0], '--json', ...args.slice(1)])).stdout);

describe('run', () => {
  it('keeps the two streams apart, and does not retry an exit code unless asked', async () => {
    const once = await hub.cli(['run', '--', 'sh', '-c', 'echo out; echo err >&2; exit 3']);
    expect(once).toMatchObject({ code: 3, stdout: 'out\n' });
    expect(once.stderr).toMatch(/^err\n(.*\n)*muster: task \w+ ended as failed; exit code 3\n$/m);
    const flags = ['--max-retries', '1', '--retry-backoff', '1ms'];
    const twice = await hub.cli(['run', ...flags, '--', 'echo $MUSTER_GENERATION; exit 3']);
    expect(twice).toMatchObject({ code: 3, stdout: '1\n2\n', stderr: expect.stringContaining('attempt 2') });
  });

  it('hands a prompt over byte for byte', async () => {
    const prompt = '-x $(touch no) `id` "é"';
    expect(await hub.cli(['run', '--runner', 'echo', '--', prompt])).toMatchObject({ code: 0, stdout: prompt });
  });

  it('exits with 124 on a timeout, and with 1 when a check fails after a clean exit', async () => {
    expect((await hub.cli(['run', '--timeout', '200ms', '--max-retries', '0', '--', 'sleep', '30'])).code).toBe(124);
    const partial = await hub.cli(['run', '--json', '--verify', 'false', '--', 'echo', 'hi']);
    expect([partial.code, JSON.parse(partial.stdout).status]).toEqual([1, 'partial_pass']);
  });

  it('cancels on Ctrl-C', async () => {
    const run = hub.startCli(['run', '--name', 'interrupted', '--', 'echo $$; exec sleep 300']);
    const pid = Number(await until(() => run.stdout));
    expect((await run.stop('SIGINT')).code).toBe(130);
    expect(await hub.client.tasks({ q: 'interrupted' }).all()).toMatchObject([{ status: 'cancelled' }]);
    await untilGone(pid);
  });
});

it("turns flags into the task's fields", async () => {
  const earlier = await hub.client.submit({ runner: 'absent' });
  const flags = `--runner a,b --fallback c --model m --priority -5 --requires gpu --requires big --label k=v=w
    --input {"n":1} --env A=1 --repo app --ref main --push --setup s --verify v1 --verify v2 --max-cost-usd 0.5
    --output-schema true --artifact *.{a,b} --retry-exit-codes 1,75 --policy patient --concurrency-key db
    --depends-on ${earlier.id.slice(-8)}`.split(/\s+/);
  const cwd = tempDir();
  const { stdout } = await hub.cli(['submit', ...flags, '--prompt-file', '-'], { input: 'do it', cwd });
  expect((await hub.client.task(stdout.trim())).spec).toMatchObject({
    prompt: 'do it',
    runner: ['a', 'b'],
    fallback: ['c'],
    model: 'm',
    priority: -5,
    requires: ['gpu', 'big'],
    labels: { k: 'v=w' },
    input: { n: 1 },
    env: { A: expect.any(String) },
    workspace: { repo: join(cwd, 'app'), ref: 'main', push: true },
    setup: ['s'],
    verify: ['v1', 'v2'],
    max_cost_usd: 0.5,
    output_schema: true,
    artifacts: ['*.{a,b}'],
    retry_exit_codes: [1, 75],
    policy: 'patient',
    concurrency: { key: 'db' },
    depends_on: [earlier.id],
  });
});

it('says why a task waits, and waits for, cancels and retries it by a part of its id', async () => {
  const submitted = await hub.cli(['submit', '--runner', 'gpu-job', 'train']);
  const id = submitted.stdout.trim();
  const part = id.slice(-8);
  expect(submitted.stderr).toMatch(/no_agent.*gpu-job/);
  expect((await hub.cli(['ls', '--search', 'train'])).stdout).toMatch(new RegExp(`${part} +queued .*train +no_agent`));
  expect((await hub.cli(['wait', part, '--timeout', '50ms'])).code).toBe(124);
  expect((await hub.cli(['cancel', part])).stdout).toBe(`${id} cancelled\n`);
  expect(await hub.cli(['cancel', part])).toMatchObject({ code: 1, stdout: '' });
  expect((await hub.cli(['retry', part])).stdout).toBe(`${id} queued\n`);
});

it('retries the dead letters that a filter picks', async () => {
  const dead = (team) => hub.run({ command: 'false', max_retries: 0, labels: { team } });
  const [, other] = await Promise.all([dead('web'), dead('data')]);
  expect(await json(['retry', '--dead-letters', '--label', 'team=web'])).toEqual({ retried: 1 });
  expect(await hub.client.task(other.id)).toMatchObject({ status: 'dead_letter', assignment_generation: 1 });
});

it("lets no task's text command the terminal", async () => {
  const evil = 'a\x1b]0;title\x07\x1b[2J\x9b2J\r\u202eb';
  const { id } = await hub.run({
    name: evil,
    command: ['sh', '-c', 'echo "$0"; echo "$0" >&2; exit 1', evil],
    max_retries: 0,
  });
  for (const args of [['ls'], ['show', id], ['show', id, '--json'], ['show', id, '--report']]) {
    const { stdout } = await hub.cli(args);
    expect(stdout).toContain(id.slice(-8));
    expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  }
});

it('prints a log, and takes a closed pipe calmly', async () => {
  const { id } = await hub.run({ command: 'seq 200000' });
  const script = `{ "$@"; echo "status $?" >&2; } | head -n 1`;
  const piped = await runProcess([
    'sh',
    '-c',
    script,
    'sh',
    ...MUSTER,
    '--hub',
    hub.url,
    'logs',
    id,
    '--token',
    hub.token,
  ]);
  expect(piped).toMatchObject({ stdout: '1\n', stderr: 'status 0\n' });
});

it('brings back a patch that applies, artifacts, and a follow-up that builds on them', async () => {
  const repo = tempDir();
  const git = 'git init -q && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m start';
  await runProcess(['sh', '-c', git], { cwd: repo });
  const command = 'mkdir out; echo one > out/a.txt';
  const { id } = await hub.run({ command, workspace: { repo }, artifacts: ['out/*'] });

  const folder = tempDir();
  expect((await hub.cli(['artifacts', id])).stdout).toMatch(/4 B +out\/a.txt/);
  await hub.cli(['artifacts', id, '--output', folder]);
  expect(readFileSync(join(folder, 'out/a.txt'), 'utf8')).toBe('one\n');
  expect((await hub.cli(['artifacts', id, '--output', folder])).stderr).toMatch(/exists; --force/);

  const next = await json(['follow-up', id.slice(-8), '--wait', '--', 'echo two >> out/a.txt']);
  const patch = tempFile('p', (await hub.cli(['diff', next.id])).stdout);
  expect((await runProcess(['git', 'apply', patch], { cwd: repo })).code).toBe(0);
  expect(readFileSync(join(repo, 'out/a.txt'), 'utf8')).toBe('one\ntwo\n');
});

it('does not take a patch that never arrived for no change', async () => {
  const peer = await startPeer(hub, { runners: [{ name: 'editor' }], allow_commands: false });
  const { id } = await hub.client.submit({ runner: 'editor', workspace: { repo: 'https://example.com/app.git' } });
  const warnings = [{ code: 'checkout_kept', message: 'The checkout stays in /work' }];
  await peer.finish(await peer.accept(), { result: { warnings } });
  expect(await hub.cli(['diff', id])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/attempt 1 left no patch.*stays in \/work/),
  });
});

it.each([
  [['run'], 2, /say what to run/],
  [['run', 'echo', 'hi'], 2, /-- before a command/],
  [['submit', '--timeout', '30', '--', 'true'], 2, /--timeout: 30 has no unit/],
  [['submit', '--repo=-x', '--', 'true'], 2, /--repo: must not begin with "-"/],
  [['submit', '--max-retrys', '1'], 2, /Did you mean --max-retries/],
  [['ls', '--label', 'team'], 2, /--label: write "team" as name=value/],
  [['show', 'ffffffffff'], 1, /no task matches/],
  [['ls', '--token', 'wrong'], 1, /refused the token/],
])('answers %j with one clear line', async (args, status, message) => {
  const { code, stdout, stderr } = await hub.cli(args);
  expect([code, stdout]).toEqual([status, '']);
  expect(stderr).toMatch(/^muster: .*\n$/);
  expect(stderr).toMatch(message);
});

import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  isGone,
  startHub,
  startSidecar,
  type TestHub,
  type TestSidecar,
  tempDir,
  tempFile,
  until,
} from '../support/index.js';

const MIB = 1024 * 1024;
let hub: TestHub;
let sidecar: TestSidecar;
const run = (task) => hub.run({ max_retries: 0, ...task });

/** A timer's verdict would have a code of its own, and a second try an attempt of its own. */
async function attemptCodes(id) {
  return (await hub.client.attempts(id).all()).map(({ failure }) => failure?.code);
}

beforeAll(async () => {
  hub = await startHub();
  sidecar = await startSidecar(hub, {
    runners: {
      cat: { command: 'cat' },
      missing: { command: ['/no/such/agent'] },
      unexecutable: { command: tempFile('agent', 'not a program') },
      arguments: { command: "printf '%s|'", args: ['a b', '$HOME'] },
    },
  });
});

describe('a command that cannot start', () => {
  it.each([
    [{ prompt: 'hi' }, 'no_wake_command', 'Set "wake_command"'],
    [{ runner: 'missing' }, 'wake_failed', 'Set "runners.missing.command"'],
    [{ runner: 'unexecutable' }, 'wake_failed', 'is not executable'],
    [{ command: 'true', cwd: '/no/such/folder' }, 'invalid_task', 'The folder /no/such/folder does not exist'],
    [{ command: 'true', env: { LONG: 'x'.repeat(131_071) } }, 'invalid_task', 'too long'],
  ])('fails with no wait and no retry, and says what to do (%#)', async (task, code, advice) => {
    const { id, status, failure } = await hub.run(task);
    expect([status, failure.code, failure.message]).toEqual(['failed', code, expect.stringContaining(advice)]);
    expect(await attemptCodes(id)).toEqual([code]);
  });

  it('names wake_command when that is what is wrong', async () => {
    const broken = await startSidecar(hub, { wake_command: './missing.sh', allow_commands: false });
    const { id, status, failure } = await hub.run({ prompt: 'hi' });
    expect([status, failure.code]).toEqual(['failed', 'wake_failed']);
    expect(failure.message).toContain(`Set "wake_command" on ${broken.name}`);
    expect(await attemptCodes(id)).toEqual(['wake_failed']);
  });

  it.each([['x'.repeat(131_072)], ['a\0b']])(
    'is refused for an argument that no process can take (%#)',
    async (argument) => {
      await expect(run({ command: ['echo', argument] })).rejects.toThrow(/command\[1\]: .*(limit|NUL)/);
    },
  );
});

it('completes when the shell exits, and stops what it left running', async () => {
  const { status, result } = await run({ command: 'sleep 300 & echo done $!' });
  const [word, pid] = result.output.split(' ');
  expect([status, word, isGone(Number(pid))]).toEqual(['completed', 'done', true]);
});

it('closes standard input when there is no prompt', async () => {
  expect((await run({ command: 'cat; echo ok' })).result).toMatchObject({
    output: 'ok\n',
    exit_code: 0,
    iterations: 1,
  });
});

it('hands over a 1 MiB prompt, whether or not it is read', async () => {
  const prompt = 'p'.repeat(MIB);
  expect((await run({ command: 'exit 3', prompt })).result.exit_code).toBe(3);
  expect((await run({ command: 'wc -c', prompt })).result.output.trim()).toBe('1048576');
});

it('passes a prompt byte for byte, and runs none of it', async () => {
  const prompt = '$(touch x) `touch x` "; touch x; \'; touch x #\\\n--help €';
  expect((await run({ runner: 'cat', prompt })).result.output).toBe(prompt);
  expect(existsSync(join(sidecar.home, 'x'))).toBe(false);
});

it("passes a runner's args as they are", async () => {
  expect((await run({ runner: 'arguments' })).result.output).toBe('a b|$HOME|');
});

it('keeps a character whole that is printed in two parts, live and stored', async () => {
  const { id } = await hub.client.submit({ command: "printf '\\342\\202'; sleep 0.2; printf '\\254'" });
  const live = await (await hub.fetch(`/api/tasks/${id}/logs?follow=true`)).text();
  const { result } = await hub.client.wait(id);
  expect([live, await hub.client.logText(id), result.output]).toEqual(['€', '€', '€']);
});

it('quotes standard error in a failure, and names a signal', async () => {
  expect((await run({ command: 'echo no such table >&2; exit 2' })).failure.message).toMatch(
    /code 2.*\nno such table$/,
  );
  expect((await run({ command: 'kill -SEGV $$' })).failure).toMatchObject({
    code: 'exit_code',
    message: expect.stringContaining('SIGSEGV'),
  });
});

it('gives a process its task, takes its result file, and removes both', async () => {
  const script = `const { env } = process, fs = require('fs');
    const { id, input } = JSON.parse(fs.readFileSync(env.MUSTER_TASK_FILE));
    const data = [id, input, env.MUSTER_TASK_ID, env.MUSTER_GENERATION, env.MUSTER_ITERATION];
    fs.writeFileSync(env.MUSTER_RESULT_FILE, JSON.stringify({ output: 'answer', data, usage: { cost_usd: 0.25 } }));
    console.log('chatter');`;
  const { id, result, usage } = await run({ command: ['node', '-e', script], input: { n: 1 } });
  expect([result.output, result.data, usage.cost_usd]).toEqual(['answer', [id, { n: 1 }, id, '1', '1'], 0.25]);
  expect(readdirSync(join(sidecar.dataDir, 'attempts'))).toEqual([]);
});

it('keeps the output, with a warning, when the result file is not JSON', async () => {
  const { result } = await run({ command: 'echo kept; echo "{" > "$MUSTER_RESULT_FILE"' });
  expect(result).toMatchObject({ output: 'kept\n', warnings: [{ code: 'invalid_result' }] });
});

it('truncates a result that is bigger than a frame, on the same connection', async () => {
  const script = `require('fs').writeFileSync(process.env.MUSTER_RESULT_FILE,
    JSON.stringify({ output: '\\x01'.repeat(2e6) + 'end', data: 'd'.repeat(3e6) }))`;
  const { status, result } = await run({ command: ['node', '-e', script] });
  expect([status, result.truncated, result.output.slice(-3), result.data.length]).toEqual([
    'completed',
    true,
    'end',
    3e6,
  ]);
  expect(sidecar.logs.filter(({ msg }) => msg === 'connected to the hub')).toHaveLength(1);
});

describe('SIGTERM', () => {
  async function busySidecar(command) {
    const leaving = await startSidecar(hub, { slots: 1, kill_grace: '1s' });
    const requires = [`agent:${leaving.name}`];
    const { id } = await hub.client.submit({ command, requires });
    const pid = Number(await until(() => hub.client.logText(id)));
    return { leaving, requires, id, pid };
  }

  it('lets the running task finish, takes no other, and exits 0', async () => {
    const gate = join(tempDir(), 'gate');
    const { leaving, requires, id } = await busySidecar(`echo $$; until test -e ${gate}; do sleep 0.05; done`);
    const queued = await hub.client.submit({ command: 'true', requires });
    leaving.signal('SIGTERM');
    await until(async () => (await hub.client.agent(leaving.name)).status === 'draining');
    tempFile('gate', '', join(gate, '..'));
    expect(await leaving.exited).toEqual({ code: 0, signal: null });
    expect((await hub.client.task(id)).status).toBe('completed');
    expect(await hub.client.task(queued.id)).toMatchObject({ status: 'queued', assignment_generation: 0 });
  });

  it('a second time stops the task and hands it back, at no cost in retries', async () => {
    const { leaving, id, pid } = await busySidecar("trap '' TERM; echo $$; exec sleep 300");
    // A repeat that comes very soon is taken for an echo of the first.
    await until(() => {
      leaving.signal('SIGTERM');
      return leaving.logs.some(({ msg }) => msg.includes('handing back'));
    });
    expect([(await leaving.exited).code, isGone(pid)]).toEqual([0, true]);
    expect(await hub.client.task(id)).toMatchObject({ status: 'queued', retry_count: 0 });
    expect(await hub.client.attempts(id).all()).toMatchObject([{ outcome: 'released' }]);
  });
});

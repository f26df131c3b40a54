/** @module-tag slow */
import { describe, expect, it } from 'vitest';
import { cleanEnv, describeSandbox, startHub, startSidecar, tempFile, until } from '../support/index.js';
import { FAKE_AGENT, runAgent, startAgent } from './fixtures/acp-agent.js';
import { plan } from './fixtures/agent-tasks.js';
import { applyPatch, createRepository } from './fixtures/repository.js';
import { startRunner } from './fixtures/runner-rig.js';

const USAGE = { inputTokens: 100, outputTokens: 10, totalTokens: 110 };
const answering = (method: string, answer: object) => ({ answers: { [method]: answer } });
const failing = (method: string, code: number, message: string) => answering(method, { error: { code, message } });

it('mends a failed check in the same session, through a hub and a sidecar', async () => {
  const hub = await startHub();
  await startSidecar(hub, { runners: { any: { ...FAKE_AGENT, prices: { input: 1_000, output: 10_000 } } } });
  const repo = createRepository({ 'a.txt': 'a\n' });
  const writing = (text) => ({ turn: [{ write: 'a.txt', text }, { say: 'Done.' }], usage: USAGE });
  const { env, calls } = plan(writing('b\n'), writing('c\n'));
  const verify = ['grep -q c a.txt || { echo not yet; exit 1; }'];
  const task = await hub.run({ runner: 'any', prompt: 'Go.', env, workspace: { repo: repo.path }, verify });

  expect(task).toMatchObject({ status: 'completed', usage: { input_tokens: 200, cost_usd: 0.4 } });
  expect((await applyPatch(hub, task.id, repo)).read('a.txt')).toBe('c\n');
  expect(calls().at(-1).params).toMatchObject({
    sessionId: 'session-0',
    prompt: [{ text: expect.stringContaining('not yet') }],
  });
});

describeSandbox('in a sandbox', () => {
  it('is probed and run', async () => {
    const hub = await startHub();
    await startSidecar(hub, { sandbox: true, runners: { any: FAKE_AGENT } });
    expect(await hub.run({ runner: 'any', prompt: 'Go.' })).toMatchObject({
      status: 'completed',
      result: { output: 'OK' },
    });
  });
});

describe('a run', () => {
  it.each([
    ['that must sign in', failing('session/new', -32_000, 'Log in first'), 'auth_failed', 'Log in first'],
    ['of another version', answering('initialize', { result: { protocolVersion: 9 } }), 'exit_code', 'version 9'],
    ['with no session', answering('session/new', { result: {} }), 'exit_code', 'names no session'],
    ['that refuses', { turn: [{ say: 'No.' }], stopReason: 'refusal' }, 'refused', 'a refusal'],
    ['that cancels itself', { turn: [{ say: 'So' }], stopReason: 'cancelled' }, 'exit_code', 'had not asked'],
    ['that ends oddly', { turn: [{ say: 'So' }], stopReason: 'tired' }, 'exit_code', '"tired"'],
    ['with a request of 17 MB', { turn: [{ request: 'x', padding: 17_000_000 }] }, 'exit_code', '16 MiB'],
    ['that ends in a tool call', { turn: [{ call: 'a' }] }, 'exit_code', 'in the middle of a tool call'],
    ['that exits with 0', { turn: [{ say: 'So' }, { exit: 0 }] }, 'provider_error', 'no final result'],
    [
      'that floods with requests',
      { turn: [{ request: 'x'.repeat(100_000), times: 400 }, { hang: true }] },
      'exit_code',
      'more requests',
    ],
  ])('%s fails', async (_, step, code, words) => {
    expect((await runAgent(step)).failure).toMatchObject({ code, message: expect.stringContaining(words) });
  });

  it('fails for a model that the agent does not take', async () => {
    const { run } = await startAgent(failing('session/set_config_option', -32_602, 'Invalid params'));
    expect((await run({}, { model: 'nope' })).failure.code).toBe('model_unavailable');
  });

  it.each([
    ['its log', { stderr: 'Attempt failed with status 429. Retrying with backoff...' }],
    ['its messages', { say: 'Info: HTTP 429, retrying...' }],
  ])('is stopped for retry after retry in %s', async (_, act) => {
    const { run, seen, hurry } = await startAgent({ turn: [{ repeat: [act] }] });
    const running = run();
    await until(() => seen.log.includes('429'));
    expect((await hurry(running, 1_000)).failure).toMatchObject({ code: 'rate_limited', terminated_early: true });
  });

  it('completes when its words go on after what looked like an error', async () => {
    const turn = [{ say: 'Error: 401 ' }, { say: 'is mended.' }];
    expect(await runAgent({ turn })).toMatchObject({ output: 'Error: 401 is mended.', failure: undefined });
  });

  it("names the agent's own limit", async () => {
    const run = await runAgent({ turn: [{ say: 'So far.' }], stopReason: 'max_turn_requests' });
    expect(run).toMatchObject({ failure: undefined, limitReached: expect.stringContaining('limit of requests') });
  });

  it('starts a new session when the earlier one has outgrown the context', async () => {
    const done = { turn: [{ say: 'Done.' }] };
    const { run, resume } = await startAgent(done, failing('session/prompt', -32_603, 'Prompt is too long'), done);
    expect(await resume(await run())).toMatchObject({ output: 'Done.', sessionId: 'session-2' });
  });
});

describe('giving way', () => {
  it('does not wait for ever for a tool, or for an agent that ignores the cancel', async () => {
    const { run, seen, sent, hurry } = await startAgent({ turn: [{ call: 'a' }, { hang: true }] });
    let giveWay = (_isOverdue: boolean) => {};
    const running = run({ onGiveWay: (listener) => (giveWay = listener) });
    await until(() => seen.log.includes('> execute'));
    giveWay(true);
    expect(await hurry(running, 500)).toMatchObject({ gaveWay: true, failure: undefined, sessionId: 'session-0' });
    expect(sent('session/cancel')).toHaveLength(1);
  });

  it('is not reported of a turn that ended by itself', async () => {
    const { run } = await startAgent({ turn: [{ call: 'a' }, { say: 'Done.' }] });
    const ended = await run({ onGiveWay: (listener) => listener(false) });
    expect([ended.output, ended.gaveWay]).toEqual(['Done.', undefined]);
  });
});

describe('the probe', () => {
  it.each([
    [FAKE_AGENT, true, 'speaks the Agent Client Protocol'],
    [{ preset: 'acp', command: 'true' }, false, 'exited with 0'],
    [{ preset: 'acp', command: 'no-such-agent' }, false, 'ENOENT'],
  ])('of %j says %s', async (fields, ok, words) => {
    const { probe } = await startRunner(fields, cleanEnv());
    expect(await probe()).toMatchObject({ ok, message: expect.stringContaining(words) });
  });

  it("does not take AWS's copilot for GitHub's", async () => {
    const env = cleanEnv();
    tempFile('bin/copilot', '#!/bin/sh\necho "Launch and manage containerized applications on AWS."\n', env.HOME);
    const { probe } = await startRunner({ preset: 'copilot' }, env);
    expect(await probe()).toMatchObject({ ok: false, fix: expect.stringContaining("AWS's") });
  });
});

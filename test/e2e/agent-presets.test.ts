/** @module-tag slow */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  isGone,
  startHub,
  startProxy,
  startSidecar,
  type TestHub,
  type TestSidecar,
  tempDir,
  tempFile,
  until,
} from '../support/index.js';
import { fakeRunners, firstAttempt, jsonArtifact, plan, warningCodes } from './fixtures/agent-tasks.js';
import { readRecording } from './fixtures/recordings.js';
import { createRepository, type Repository } from './fixtures/repository.js';

const TWO_ANSWERS = { input_tokens: 2_400, cached_input_tokens: 400, output_tokens: 100 };
const recordedCost = readRecording('claude', 'edit').find(({ stdout }) => stdout?.type === 'result').stdout
  .total_cost_usd;

let hub: TestHub;
let sidecar: TestSidecar;
let repo: Repository;

const runnerView = async (name: string, agent = sidecar.name) =>
  (await hub.client.agent(agent)).runners.find((runner) => runner.name === name);

beforeAll(async () => {
  repo = createRepository({ 'a.txt': 'a\n' });
  hub = await startHub();
  const runners = fakeRunners({ slots: 4 });
  runners.codex.prices = { input: 10, cached_input: 1, output: 100 };
  const broken = { missing: { preset: 'codex', command: 'no-such-cli' }, old: { preset: 'codex', command: 'echo' } };
  sidecar = await startSidecar(hub, { slots: 4, runners: { ...runners, ...broken } });
});

describe('a recorded run that succeeds', () => {
  it.each([
    ['claude', recordedCost],
    ['codex', 0.0304],
    ['gemini', null],
  ])('gives the answer, usage and log of %s, whatever errors its words name', async (runner, cost_usd) => {
    const answer = 'I mended the 401 Unauthorized and the 429 rate limit.';
    const { env, calls } = plan({ replay: 'edit', swap: { 'All done.': answer } });
    const prompt = 'Mend $(touch x) `it`';
    const task = await hub.run({ runner, prompt, env });

    expect(task).toMatchObject({ status: 'completed', result: { output: answer, session_id: expect.any(String) } });
    expect(task.usage).toEqual({ ...TWO_ANSWERS, cost_usd });
    expect(warningCodes(task)).toEqual(['empty_folder']);
    expect(calls()).toMatchObject([{ prompt }]);
    expect(calls()[0].argv.join(' ')).not.toContain('Mend');
    expect(await runnerView(runner)).toMatchObject({ circuit: { state: 'closed' }, health: { failures: 0 } });
    const log = await (await hub.fetch(`/api/tasks/${task.id}/logs`)).text();
    expect(log).toMatch(/^> \w+: .*greeting.txt.*\n {2}401 Unauthorized, 429 rate limit\n/m);
    expect(log).toContain(`${answer}\n`);
  });

  it('calls Codex with its fixed flags, and skips the repository check only outside one', async () => {
    const { env, calls } = plan({ replay: 'edit' });
    const task = await hub.run({ runner: 'codex', prompt: 'Go', model: 'M', env, workspace: { repo: repo.path } });
    await hub.run({ runner: 'codex', prompt: 'Go', model: 'M', env });

    const [inside, outside] = calls();
    const fixed = ['exec', '--json', '--sandbox', 'workspace-write', '-m', 'M', '-C'];
    expect(inside.argv).toEqual([...fixed, inside.cwd, '-']);
    expect(outside.argv).toEqual([...fixed, outside.cwd, '--skip-git-repo-check', '-']);
    expect(await jsonArtifact(hub, task.id, 'cli_invocation.json')).toMatchObject({
      argv: expect.arrayContaining(inside.argv),
      version: '9.8.7',
      schema_fallback_retry: false,
      schema_fallback_reason: null,
      structured_output_unknown_keys: [],
    });
  });

  it('is stopped, and has succeeded with its cost, when the CLI never exits', async () => {
    const { env, calls } = plan({ replay: 'edit', exit: null });
    const task = await hub.run({ runner: 'claude', prompt: 'Go', env });

    expect(task).toMatchObject({ status: 'completed', result: { output: 'All done.' }, usage: TWO_ANSWERS });
    expect(task.usage.cost_usd).toBe(recordedCost);
    expect(isGone(calls()[0].pid)).toBe(true);
  });

  it('keeps its answer, and is warned of, when its background command outlasts the wait', {
    tags: ['slow'],
  }, async () => {
    const { env } = plan({ replay: 'background', upTo: '"type":"result"', exit: null });
    const task = await hub.run({ runner: 'claude', prompt: 'Go', env, timeout: '8s' });

    expect(task).toMatchObject({ status: 'completed', result: { output: 'Waiting.' } });
    expect(warningCodes(task)).toContain('background_stopped');
  });

  it('counts each token once when a session is resumed and its result is sent twice', { tags: ['slow'] }, async () => {
    const proxy = await startProxy(hub);
    const far = await startSidecar(hub, { hub: proxy.url, runners: { far: fakeRunners().codex } });
    const { env, calls } = plan({ replay: 'resume' }, { replay: 'resume', run: 1 });
    const gate = join(tempDir(), 'gate');
    const verify = [`until [ -e ${gate} ]; do sleep 0.05; done; test $MUSTER_ITERATION = 2`];
    const { id } = await hub.client.submit({ runner: 'far', prompt: 'Go', env, verify });
    await hub.untilStatus(id, 'running');
    proxy.cut();
    writeFileSync(gate, '');
    const journal = join(far.dataDir, 'journal.jsonl');
    const unacknowledged = await until(() => /.*"completed".*\n/s.exec(readFileSync(journal, 'utf8'))?.[0]);
    for (const _delivery of [1, 2]) {
      await far.kill();
      proxy.restore();
      writeFileSync(journal, unacknowledged);
      await far.start();
    }

    const task = await hub.untilStatus(id, 'completed');
    expect(calls().map(({ argv }) => argv.includes(task.result.session_id))).toEqual([false, true]);
    expect(task.usage).toMatchObject({ input_tokens: 4_800, cached_input_tokens: 800, output_tokens: 200 });
  });
});

describe('a recorded run that fails', () => {
  const attemptOf = (runner: string, step, fields = {}) =>
    firstAttempt(hub, { runner, prompt: 'Go', env: plan(step).env, ...fields });

  it('is rate_limited until the reset when the result is an error, although the CLI exits with 0', async () => {
    const { failure, task, circuit, ...attempt } = await attemptOf('claude', { replay: 'usage-limit', exit: 0 });

    expect(failure).toMatchObject({ code: 'rate_limited', message: expect.stringMatching(/resets in (2h|1h59m)/) });
    expect(task).toMatchObject({ status: 'queued', retry_count: 0 });
    // The CLI named a reset two hours from some moment of the attempt.
    const minutesFrom = (time) => Math.round((Date.parse(circuit.retry_at) - Date.parse(time)) / 60_000);
    expect(minutesFrom(attempt.assigned_at)).toBeGreaterThanOrEqual(120);
    expect(minutesFrom(attempt.finished_at)).toBeLessThanOrEqual(120);
  });

  it('falls back to another runner after a usage limit, at no cost to its retries', async () => {
    const { env } = plan({ replay: 'usage-limit' }, { replay: 'edit' });
    const task = await hub.run({ runner: 'gemini', fallback: 'codex', prompt: 'Go', env, max_retries: 0 });
    await hub.fetch(`/api/agents/${sidecar.name}/reset-circuits`, { method: 'POST' });

    expect(task).toMatchObject({ status: 'completed', runner: 'codex', retry_count: 0 });
  });

  it('is stopped when the CLI keeps retrying bad credentials, and the message says how to sign in', async () => {
    const { failure } = await attemptOf('claude', { replay: '401', exit: null });
    expect(failure).toMatchObject({ code: 'auth_failed', message: expect.stringContaining('ANTHROPIC_API_KEY') });
  });

  it('runs once more, and only once, when another run may have renewed the login', { tags: ['slow'] }, async () => {
    const spent = 'Your access token could not be refreshed because your refresh token was already used';
    const lost = { replay: '401', swap: { 'Incorrect API key provided': spent } };
    const [mended, broken] = [plan(lost, { replay: 'edit' }), plan(lost)];
    const task = await hub.run({ runner: 'codex', prompt: 'Go', env: mended.env });
    const { failure } = await firstAttempt(hub, { runner: 'codex', prompt: 'Go', env: broken.env });

    expect(task).toMatchObject({ status: 'completed', assignment_generation: 1 });
    expect([failure.code, broken.calls().length]).toEqual(['auth_failed', 2]);
  });

  it('does not run again for a key that is refused', async () => {
    const { env, calls } = plan({ replay: '401' });
    await firstAttempt(hub, { runner: 'codex', prompt: 'Go', env: { ...env, CODEX_API_KEY: 'dummy-key' } });
    expect(calls()).toHaveLength(1);
  });

  it('has not succeeded when the CLI exits with 0 and no result', async () => {
    const { failure } = await attemptOf('codex', { replay: 'edit', upTo: 'turn.started', exit: 0 });
    expect(failure).toMatchObject({ code: 'provider_error', message: expect.stringContaining('no final result') });
  });

  it('takes an open tool call for work and not for silence, and counts the tokens seen before a kill', async () => {
    const fields = { policy: { silence_timeout: '300ms' }, timeout: '4s' };
    const attempt = await attemptOf('claude', { replay: 'edit', upTo: 'message_stop', exit: null }, fields);
    expect(attempt).toMatchObject({ failure: { code: 'timeout' }, usage: { input_tokens: 1_200, output_tokens: 50 } });
  });

  it('counts the tokens of a killed Gemini from its session file, and not those of an earlier run', async () => {
    const home = tempDir();
    const answer = (id: string) =>
      `${JSON.stringify({ id, type: 'gemini', tokens: { input: 1_200, cached: 200, output: 50 } })}\n`;
    const file = tempFile(
      '.gemini/tmp/work/chats/session-2026-12-25T11-54-b01667f7.jsonl',
      answer('a') + answer('b'),
      home,
    );
    // It writes a message again when it changes, and a kill can tear the last line.
    const added = tempFile('added', answer('c') + answer('c') + answer('d').slice(0, -3));
    const killed = { replay: 'resume', run: 1, sh: `cat ${added} >> ${file}`, upTo: 'tool_use', exit: 137 };
    const env = { ...plan({ replay: 'resume' }, killed).env, GEMINI_CLI_HOME: home };
    const attempt = await firstAttempt(hub, { runner: 'gemini', prompt: 'Go', env, verify: ['false'] });

    expect(attempt.usage).toMatchObject({ input_tokens: 3_600, cached_input_tokens: 600, output_tokens: 150 });
  });
});

it('lists a CLI that is missing, or that lacks a flag, as unavailable with the reason', async () => {
  const reasonOf = (name: string) => until(async () => (await runnerView(name)).reason);
  expect(await reasonOf('missing')).toContain('no-such-cli was not found');
  expect(await reasonOf('old')).toContain('does not know --json');
});

it("does not blame an output schema when the provider refuses a tool's", async () => {
  const { env } = plan({ replay: '404', swap: { 'The model `nope`': 'Invalid schema for function lookup' } });
  const task = await hub.run({ runner: 'codex', prompt: 'Begin.', env, max_retries: 0 });

  expect(task.failure).toMatchObject({ code: 'exit_code', message: expect.stringContaining('function lookup') });
});

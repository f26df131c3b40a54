import { beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { firstAttempt, jsonArtifact } from '../e2e/fixtures/agent-tasks.js';
import { applyPatch, createRepository, type Repository } from '../e2e/fixtures/repository.js';
import { runCli, until } from '../support/index.js';
import { isRunning, processesOf, runThenAnswer, tokensOf } from './observations.js';
import { DUMMY_KEY, MODELS, type RealFleet, startRealFleet } from './real-fleet.js';

const HOUR_S = 3_600;

/** How each provider refuses a subscription that is used up until `resetsAt`, in seconds since the epoch. */
const USAGE_LIMITS = {
  claude: (resetsAt) => ({
    message: 'This request would exceed your account’s rate limit.',
    headers: {
      'anthropic-ratelimit-unified-status': 'rejected',
      'anthropic-ratelimit-unified-representative-claim': 'five_hour',
      'anthropic-ratelimit-unified-reset': resetsAt,
      'retry-after': 2 * HOUR_S,
    },
  }),
  codex: (resets_at) => ({ body: { error: { type: 'usage_limit_reached', plan_type: 'plus', resets_at } } }),
  gemini: () => {
    const message = 'You have exhausted your capacity on this model. Your quota will reset after 2h0m0s.';
    const info = { '@type': 'type.googleapis.com/google.rpc.ErrorInfo', domain: 'cloudcode-pa.googleapis.com' };
    const details = [{ ...info, reason: 'QUOTA_EXHAUSTED' }];
    return { body: { error: { code: 429, status: 'RESOURCE_EXHAUSTED', message, details } } };
  },
};

const UNKNOWN_MODEL = {
  claude: 'model: nope',
  codex: 'The model `nope` does not exist or you do not have access to it.',
  gemini: 'models/nope is not found for API version v1beta',
};

describe.each(['claude', 'codex', 'gemini'])('the real %s', (preset) => {
  let model: RealFleet['model'];
  let hub: RealFleet['hub'];
  let doctorConfig: string;
  let env: RealFleet['env'];
  let recorded: RealFleet['recorded'];
  let repo: Repository;

  beforeAll(async () => {
    ({ model, hub, doctorConfig, env, recorded } = await startRealFleet(preset));
    repo = createRepository({ 'greeting.txt': 'helo\n' });
  });
  beforeEach(() => {
    model.requests.length = 0;
  });

  /** Runs one attempt against a refusal, and prints the time from the first request to the attempt's end. */
  async function refuse(reply, task) {
    model.script = () => reply;
    const attempt = await firstAttempt(hub, { prompt: 'Say hello.', ...task });
    const stoppedAfterMs = Date.parse(attempt.finished_at) - model.requests[0].at;
    console.info(`${preset}: ${attempt.failure?.code} ${stoppedAfterMs}ms after the first request`);
    return attempt;
  }

  it('edits a file with a tool call; the patch applies, the tokens are right and the log reads well', async () => {
    model.script = runThenAnswer('echo hello > greeting.txt; echo "401 Unauthorized, 429 rate limit"');
    const prompt = 'Mend the greeting; $(touch x) and `quotes` are only text.';
    const task = await hub.run({ ...recorded('edit'), prompt, workspace: { repo: repo.path } }, 100_000);

    expect(task).toMatchObject({ status: 'completed', result: { output: 'All done.', warnings: [] } });
    expect(task.usage).toMatchObject(tokensOf(2));
    expect(task.usage.cost_usd === null).toBe(preset !== 'claude');
    expect(model.requests[0]).toMatchObject({ model: MODELS[preset], texts: expect.arrayContaining([prompt]) });
    expect((await applyPatch(hub, task.id, repo)).read('greeting.txt')).toBe('hello\n');
    const log = await (await hub.fetch(`/api/tasks/${task.id}/logs`)).text();
    expect(log).toMatch(/^> \w+: .*echo hello > greeting.txt.*\n {2}401 Unauthorized, 429 rate limit\n/m);
    expect(log).not.toContain('"type":');
    expect((await jsonArtifact(hub, task.id, 'cli_invocation.json')).version).toMatch(/^\d+\.\d+\.\d+$/);
  });

  it('resumes its session to mend a failing check, and each token is counted once', async () => {
    model.script = (request) => {
      const mending = request.texts.some((text) => text.includes('still misspelt'));
      return runThenAnswer(`echo ${mending ? 'hello' : 'hallo'} > greeting.txt`)(request);
    };
    const verify = ['grep -q hello greeting.txt || { echo still misspelt; exit 1; }'];
    const task = await hub.run(
      { ...recorded('resume'), prompt: 'Mend it.', workspace: { repo: repo.path }, verify },
      100_000,
    );

    expect(task).toMatchObject({ status: 'completed', result: { iterations: 2 }, usage: tokensOf(4) });
    expect(model.requests.at(-1).texts).toContain('Mend it.');
  });

  it('follows up with the earlier changes and what was said', async () => {
    model.script = runThenAnswer('echo one >> notes.txt');
    const first = await hub.run({ runner: preset, prompt: 'Add a note.', workspace: { repo: repo.path } }, 100_000);
    const second = await hub.run({ follow_up_of: first.id, prompt: 'And another.' }, 100_000);

    expect(second).toMatchObject({ status: 'completed', usage: tokensOf(2) });
    // Gemini keeps sessions by folder, and each attempt has a new one.
    expect(second.result.session_id === first.result.session_id).toBe(preset !== 'gemini');
    expect(model.requests.at(-1).texts.join('\n')).toMatch(/Add a note\..*And another\./s);
    expect((await applyPatch(hub, second.id, repo)).read('notes.txt')).toBe('one\none\n');
  });

  it('gives structured output, and is run once more for unknown keys', async () => {
    const answer = { final: 'done', summary: 'short' };
    model.script = () => ({ json: model.requests.length === 1 ? { ...answer, mood: 'good' } : answer });
    const task = await hub.run({ ...recorded('unknown-keys'), prompt: 'Report.', output_schema: true }, 100_000);

    expect(task).toMatchObject({ status: 'completed', usage: tokensOf(2) });
    expect(task.result.data).toEqual(answer);
    expect(model.requests.map(({ schema }) => schema !== undefined)).toEqual([preset !== 'gemini', false]);
  });

  it('stops at a 401, as auth_failed, and does not show the key', async () => {
    const attempt = await refuse({ status: 401, message: `Incorrect API key provided: ${DUMMY_KEY}` }, recorded('401'));
    expect(attempt.failure.code).toBe('auth_failed');
    expect(JSON.stringify(attempt)).not.toContain(DUMMY_KEY);
  });

  it('stops at an unknown model, as model_unavailable', async () => {
    const attempt = await refuse(
      { status: 404, message: UNKNOWN_MODEL[preset] },
      { ...recorded('404'), model: 'nope' },
    );
    expect(attempt.failure.code).toBe('model_unavailable');
  });

  it.each([
    [429, 'rate_limited'],
    [500, 'provider_error'],
  ])('is not left to retry a %d, and fails as %s', async (status, code) => {
    const attempt = await refuse({ status, message: 'Not now.' }, recorded(String(status)));
    expect(attempt.failure.code).toBe(code);
    // Codex gives up on a 429 by itself. A CLI that was stopped has no exit code.
    expect(attempt.result.exit_code === null).toBe(preset !== 'codex' || status !== 429);
  });

  it('waits for the reset of a usage limit', async () => {
    const resetsAt = Math.round(Date.now() / 1_000) + 2 * HOUR_S;
    const task = recorded('usage-limit');
    // Claude Code reads these headers only when it is signed in to a subscription.
    if (preset === 'claude') task.env = { ...task.env, ANTHROPIC_API_KEY: '', CLAUDE_CODE_OAUTH_TOKEN: DUMMY_KEY };
    const attempt = await refuse({ status: 429, ...USAGE_LIMITS[preset](resetsAt) }, task);

    expect(attempt.failure.code).toBe('rate_limited');
    expect(attempt.task).toMatchObject({ status: 'queued', retry_count: 0 });
    expect(Date.parse(attempt.circuit.retry_at) / 1_000 - resetsAt).toSatisfy((late) => late >= -1 && late < 90);
  });

  it('leaves no process after a cancel in the middle of a tool, and keeps the patch and the tokens', async () => {
    model.script = runThenAnswer('echo begun > begun.txt; sleep 271828');
    const { id } = await hub.client.submit({ runner: preset, prompt: 'Wait.', workspace: { repo: repo.path } });
    await until(() => isRunning('sleep 271828'), 60_000);
    expect(processesOf(id)).not.toEqual([]);
    await hub.client.cancel(id);
    const attempt = await until(async () => (await hub.client.attempts(id).all()).find(({ outcome }) => outcome));

    expect(processesOf(id)).toEqual([]);
    expect(await isRunning('sleep 271828')).toBe(false);
    expect((await applyPatch(hub, id, repo)).read('begun.txt')).toBe('begun\n');
    expect(attempt.usage).toMatchObject(tokensOf(1));
  });

  it('proves its login and its model to "muster doctor --models"', async () => {
    const doctor = () => runCli(['doctor', '--models', '--config', doctorConfig], { env });
    model.script = () => ({ text: 'OK' });
    expect(await doctor()).toMatchObject({ code: 0, stdout: expect.stringContaining(`${MODELS[preset]} answered`) });
    model.script = () => ({ status: 401, message: 'No.' });
    expect(await doctor()).toMatchObject({ code: 1, stdout: expect.stringContaining('credentials were refused') });
  });
});

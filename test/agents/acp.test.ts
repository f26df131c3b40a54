import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { firstAttempt, jsonArtifact, warningCodes } from '../e2e/fixtures/agent-tasks.js';
import { applyPatch, createRepository, type Repository } from '../e2e/fixtures/repository.js';
import { startRunner } from '../e2e/fixtures/runner-rig.js';
import { runCli, tempDir, until } from '../support/index.js';
import { isRunning, processesOf, runThenAnswer, tokensOf } from './observations.js';
import { DUMMY_KEY, MODELS, type RealFleet, startRealFleet } from './real-fleet.js';

const SUBAGENT_CALLS = {
  opencode: { subagent_type: 'general', description: 'Help', prompt: 'Help.' },
  copilot: { agent_type: 'general-purpose', name: 'helper', description: 'Help', prompt: 'Help.', mode: 'sync' },
};
const TOO_MANY = { status: 429, message: 'Rate limit reached for requests.' };

describe.each(['opencode', 'copilot'])('the real %s', (preset) => {
  let fleet: RealFleet;
  let model: RealFleet['model'];
  let hub: RealFleet['hub'];
  let repo: Repository;

  beforeAll(async () => {
    fleet = await startRealFleet(preset);
    ({ model, hub } = fleet);
    repo = createRepository({ 'greeting.txt': 'helo\n' });
  });
  beforeEach(() => {
    model.requests.length = 0;
  });

  /** Runs one attempt, in which the last of `replies` repeats, and prints how long after that first came it ended. */
  async function refuse(replies: object[], task = {}) {
    model.script = () => replies[model.requests.length - 1] ?? replies.at(-1);
    const attempt = await firstAttempt(hub, { runner: preset, prompt: 'Say hello.', ...task });
    const refusedAt = model.requests[replies.length - 1]?.at;
    console.info(`${preset}: ${Date.parse(attempt.finished_at) - refusedAt}ms: ${attempt.failure?.message}`);
    return attempt;
  }

  it('edits files; the patch applies, and the tokens, the log and the transcript are right', async () => {
    const command = 'echo hello > greeting.txt; echo "401 Unauthorized, 429 rate limit"; pwd';
    const answer = 'Error: 401 Unauthorized is what the server said.';
    const replies = [
      () => ({ thinking: 'Mend it first.', command }),
      ({ toolResults }) => ({ write: { path: `${/^\/.*/m.exec(toolResults[0])[0]}/notes.txt`, content: 'A note.\n' } }),
      () => ({ text: answer }),
    ];
    model.script = (request) => replies[model.requests.length - 1](request);
    const task = await hub.run({ runner: preset, prompt: 'Mend it.', workspace: { repo: repo.path } }, 100_000);

    expect(task).toMatchObject({ status: 'completed', result: { output: answer, warnings: [] } });
    expect(task.usage).toMatchObject({ ...tokensOf(3), cost_usd: preset === 'opencode' ? 0.0051 : null });
    expect(model.requests.map((request) => request.model)).toEqual(['coder', 'coder', 'coder']);
    const patched = await applyPatch(hub, task.id, repo);
    expect([patched.read('greeting.txt'), patched.read('notes.txt')]).toEqual(['hello\n', 'A note.\n']);
    const log = await (await hub.fetch(`/api/tasks/${task.id}/logs`)).text();
    expect(log).toMatch(/^> \w+: echo hello > greeting.txt.*\n {2}401 Unauthorized, 429 rate limit\n/m);
    expect(log).not.toMatch(/jsonrpc|level=INFO/);
    const entries = (await hub.client.transcript(task.id)).filter(({ kind }) => kind !== 'note');
    expect(entries.map(({ kind }) => kind).join()).toBe(
      'prompt,thinking,tool_call,tool_result,tool_call,tool_result,message',
    );
    expect(entries[4].text).toContain('A note.');
    expect((await jsonArtifact(hub, task.id, 'cli_invocation.json')).version).toMatch(/^\d+\.\d+\.\d+$/);
  });

  it('mends a failing check in the same session, and nothing is counted or told twice', async () => {
    model.script = (request) => {
      const mending = request.texts.some((text) => text.includes('still misspelt'));
      return runThenAnswer(`echo ${mending ? 'hello' : 'hallo'} > greeting.txt`)(request);
    };
    const verify = ['grep -q hello greeting.txt || { echo still misspelt; exit 1; }'];
    const task = await hub.run({ runner: preset, prompt: 'Mend it.', workspace: { repo: repo.path }, verify }, 100_000);

    expect(task).toMatchObject({ status: 'completed', result: { iterations: 2 }, usage: tokensOf(4) });
    expect(model.requests.at(-1).toolResults).toHaveLength(2);
    expect((await hub.client.transcript(task.id)).filter(({ kind }) => kind === 'tool_call')).toHaveLength(2);
  });

  it('follows up in a new session, with the earlier changes and what was said', async () => {
    model.script = runThenAnswer('echo one >> notes.txt');
    const first = await hub.run({ runner: preset, prompt: 'Add a note.', workspace: { repo: repo.path } }, 100_000);
    const second = await hub.run({ follow_up_of: first.id, prompt: 'And another.' }, 100_000);

    expect(second).toMatchObject({ status: 'completed', usage: tokensOf(2) });
    expect(model.requests.at(-1).texts.join('\n')).toMatch(/Add a note\..*And another\./s);
    expect((await applyPatch(hub, second.id, repo)).read('notes.txt')).toBe('one\none\n');
  });

  it('gives structured output', async () => {
    const json = { final: 'done', summary: 'short' };
    expect((await fleet.runWith([{ json }], { output_schema: true })).result.data).toEqual(json);
  });

  it("counts a subagent's tokens, and lets it write outside its folder", async () => {
    const write = { path: join(tempDir(), 'outside.txt'), content: 'x' };
    const task = await fleet.runWith([
      { tool: { name: 'task', input: SUBAGENT_CALLS[preset] } },
      { write },
      { text: 'Helped.' },
      { text: 'All done.' },
    ]);
    expect(task).toMatchObject({ status: 'completed', result: { output: 'All done.' }, usage: tokensOf(4) });
  });

  it.each(['/etc/hosts is wrong.', '/usage', '/compact is broken.', '/review is broken.'])(
    'passes the prompt "%s" on to the model',
    async (prompt) => {
      const task = await fleet.runWith([{ text: 'All done.' }], { prompt });
      expect(task).toMatchObject({ status: 'completed', result: { output: 'All done.' } });
      expect(model.requests.at(-1).texts.at(-1)).toContain(prompt);
    },
  );

  it.each([
    ['at once', []],
    ['after some work', [{ command: 'true' }]],
  ])('stops at a 401 %s, as auth_failed, and does not show the key', async (_, work) => {
    const attempt = await refuse([...work, { status: 401, message: `Not with ${DUMMY_KEY}` }]);
    expect(attempt).toMatchObject({ failure: { code: 'auth_failed' }, usage: tokensOf(work.length) });
    expect(JSON.stringify([attempt, await hub.client.transcript(attempt.task.id)])).not.toContain(DUMMY_KEY);
  });

  it.each([
    ['a 429', TOO_MANY, 'rate_limited'],
    ['a 429 with a wait of two hours', { ...TOO_MANY, headers: { 'retry-after': 7_200 } }, 'rate_limited'],
    ['a 500', { status: 500, message: 'Not now.' }, 'provider_error'],
    ['a 404', { status: 404, message: 'Not here.' }, 'model_unavailable'],
  ])('is not left to retry %s', async (_, reply, code) => {
    expect((await refuse([reply])).failure.code).toBe(code);
  });

  it('completes after a 429 that passes', async () => {
    const task = await fleet.runWith([TOO_MANY, { text: 'All done.' }]);
    expect(task).toMatchObject({ status: 'completed', result: { output: 'All done.' }, usage: tokensOf(1) });
  });

  it('leaves no process after a cancel in the middle of a tool, and keeps the patch and the tokens', async () => {
    model.script = () => ({ command: model.requests.length === 1 ? 'echo begun > begun.txt' : 'sleep 271828' });
    const { id } = await hub.client.submit({ runner: preset, prompt: 'Wait.', workspace: { repo: repo.path } });
    await until(() => isRunning('sleep 271828'), 60_000);
    expect(processesOf(id)).not.toEqual([]);
    await hub.client.cancel(id);
    const attempt = await until(
      async () => (await hub.client.attempts(id).all()).find(({ outcome }) => outcome),
      30_000,
    );

    expect([processesOf(id), await isRunning('sleep 271828')]).toEqual([[], false]);
    expect((await applyPatch(hub, id, repo)).read('begun.txt')).toBe('begun\n');
    // opencode saves a request's tokens only when its tools have ended. Either may ask once more while it is stopped.
    const fewest = preset === 'opencode' ? 1 : 2;
    expect([fewest, fewest + 1].map((answers) => tokensOf(answers).input_tokens)).toContain(attempt.usage.input_tokens);
    expect(warningCodes(attempt)).toEqual(preset === 'opencode' ? ['usage_incomplete'] : []);
  });

  it.each([
    ['length', { status: 'partial_pass' }],
    ['content_filter', { status: 'failed', failure: { code: 'refused' } }],
  ])('is not completed when its last response ends for %s', async (stopReason, ending) => {
    expect(await fleet.runWith([{ command: 'true' }, { text: ['I will now ', 'begin'], stopReason }])).toMatchObject(
      ending,
    );
  });

  it('leaves the words of a response that broke off out of its answer', async () => {
    // An agent may never pass on words that arrive together with the break.
    const broken = { text: ['I will now ', 'begin'], dropAfter: 2, dropMs: 1_000 };
    const { result } = await fleet.runWith([broken, { text: ['All ', 'done.'] }]);
    expect(result.output).toBe('All done.');
  });

  it('gives way while its first request is open, and keeps the prompt', async () => {
    const { run, resume } = await startRunner({ preset, model: MODELS[preset] }, fleet.env);
    model.script = () => ({ text: 'Late.', silentMs: 20_000 });
    const first = await run({ onGiveWay: (listener) => listener(false) });
    expect(first).toMatchObject({ gaveWay: true, failure: undefined, usage: undefined });

    model.script = () => ({ text: 'All done.' });
    expect(await resume(first)).toMatchObject({ output: 'All done.', sessionId: first.sessionId });
    expect(model.requests.at(-1).texts.join()).toMatch(/Go\..*Go on\./s);
  });

  it('proves its login and its model to "muster doctor --models"', async () => {
    const doctor = () => runCli(['doctor', '--models', '--config', fleet.doctorConfig], { env: fleet.env });
    model.script = () => ({ text: 'OK' });
    expect(await doctor()).toMatchObject({ code: 0, stdout: expect.stringContaining(`${MODELS[preset]} answered`) });
    model.script = () => ({ status: 401, message: 'No.' });
    expect(await doctor()).toMatchObject({ code: 1, stdout: expect.stringContaining('credentials were refused') });
  });
});

describe('the real gemini as any agent', () => {
  it('is seen not to load the tool for asking in a folder that it does not trust', async () => {
    const any = { preset: 'acp', command: ['gemini', '--acp'], pass_env: ['GEMINI_*', 'GOOGLE_*'] };
    const { runWith } = await startRealFleet('gemini', { any });
    const done = await runWith([{ text: ['All ', 'done.'] }], { runner: 'any', wait_for_answer: '1h' });
    expect(done).toMatchObject({ status: 'completed', attention: ['cannot_ask'] });
  });
});

describe('the real opencode alone', () => {
  it.each([false, true])(
    "keeps its own edit of opencode.json out of the work, and the task's in (sandbox: %s)",
    async (sandbox) => {
      const { runWith } = await startRealFleet('opencode', { own: { sandbox } });
      const repo = createRepository({ 'opencode.json': '\n{\r\n  "snapshot": false\r\n}\r\n' });
      const task = { runner: 'own', workspace: { repo: repo.path }, must_change: true, max_iterations: 1 };
      expect(await runWith([{ text: 'I did nothing.' }], task)).toMatchObject({
        status: 'partial_pass',
        result: { changes: { files: 0 } },
      });
      const { result } = await runWith([{ command: 'sed -i s/false/true/ opencode.json' }, { text: 'Done.' }], task);
      expect(result.changes).toMatchObject({ files: 1, insertions: 1, deletions: 1 });
    },
  );

  it('says that tokens are missing when it gives way in a tool call', async () => {
    const { hub, model } = await startRealFleet('opencode', { hasty: { steer_wait: '1s' } });
    model.script = () => (model.requests.length === 1 ? { command: 'sleep 300' } : { text: 'All done.' });
    const { id } = await hub.client.submit({ runner: 'hasty', prompt: 'Go.' });
    await until(async () => (await hub.client.logText(id).catch(() => '')).includes('sleep 300'), 60_000);
    await hub.client.tell(id, { text: 'Stop that.' });
    expect(warningCodes(await hub.client.wait(id))).toContain('usage_incomplete');
  });

  it('has no cost for a model without prices, and refuses one that it does not know', async () => {
    const { runWith } = await startRealFleet('opencode');
    expect((await runWith([{ text: 'OK' }], { model: 'stand-in/unpriced' })).usage).toEqual({
      ...tokensOf(1),
      cost_usd: null,
    });
    expect((await runWith([], { model: 'stand-in/nope' })).failure.code).toBe('model_unavailable');
  });

  it("does not hang when the repository's settings make a subagent ask, and can leave those out", async () => {
    const { runWith } = await startRealFleet('opencode', { wary: { repository_settings: false } });
    const repo = createRepository({ 'opencode.json': JSON.stringify({ permission: { bash: 'ask' } }) });
    const replies = [
      { command: 'true' },
      { tool: { name: 'task', input: SUBAGENT_CALLS.opencode } },
      { command: 'true' },
    ];
    const task = await runWith(replies, { workspace: { repo: repo.path } });
    expect(task).toMatchObject({
      failure: { message: expect.stringContaining('the permission "bash"') },
      usage: tokensOf(1),
    });
    const wary = await runWith([...replies, { text: 'All done.' }], { runner: 'wary', workspace: { repo: repo.path } });
    expect(wary.status).toBe('completed');
  });
});

describe('the real copilot as "preset: acp", with none of its own events', () => {
  it('completes with words about a 401, and fails for a 401 or a 429 that it reports as success', async () => {
    const any = {
      preset: 'acp',
      command: 'copilot --acp --no-auto-update --model coder',
      model: undefined,
      pass_env: ['COPILOT_*'],
    };
    const { hub, model, runWith } = await startRealFleet('copilot', { any });
    const task = await runWith([{ command: 'true' }, { text: ['Error', ': 401 ', 'is mended.'] }], { runner: 'any' });
    expect(task).toMatchObject({ status: 'completed', usage: tokensOf(2) });
    for (const [status, code] of [
      [401, 'auth_failed'],
      [429, 'rate_limited'],
    ]) {
      model.script = () => ({ status, message: 'Not now.', headers: { 'retry-after': 7_200 } });
      expect((await firstAttempt(hub, { runner: 'any', prompt: 'Go.' })).failure.code).toBe(code);
    }
  });
});

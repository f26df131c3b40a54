import { describe, expect, it } from 'vitest';
import { until } from '../support/index.js';
import { runAgent, startAgent } from './fixtures/acp-agent.js';

const MINUTE_MS = 60_000;
const USAGE = { inputTokens: 100, outputTokens: 10, totalTokens: 110 };
const WORK = [{ call: 'a' }, { done: 'a' }];
const askTool = { name: 'muster', tool: 'ask', command: 'node', args: ['ask.js'] };
const promptsIn = (sent) => sent('session/prompt').map(({ prompt }) => prompt[0].text);

describe('a turn', () => {
  it('is told whole, grants a permission once, and survives junk', async () => {
    const options = ['reject_once', 'allow_always', 'allow_once'].map((kind) => ({ kind, optionId: kind, name: kind }));
    const { run, seen, sent } = await startAgent({
      turn: [
        ...[
          'A banner',
          '[1]',
          '{"jsonrpc":"2.0","id":77,"result":{}}',
          '{"jsonrpc":"2.0","method":"session/update"}',
        ].map((raw) => ({ raw })),
        ...[{ think: 'Let me ' }, { think: 'see.' }, { say: 'First this.' }],
        { call: 'a', kind: 'edit', input: { file_path: 'a.txt' }, locations: [{ path: 'a.txt' }] },
        { request: 'session/request_permission', params: { toolCall: { toolCallId: 'a' }, options } },
        { request: 'fs/read_text_file', params: { path: '/a.txt' } },
        ...[{ done: 'a', output: 'Written.' }, { say: 'All ' }, { say: 'done.' }],
      ],
      usage: { inputTokens: 80, cachedReadTokens: 20, outputTokens: 7, thoughtTokens: 3, totalTokens: 110 },
    });

    expect(await run({}, { model: 'other' })).toMatchObject({
      output: 'All done.',
      failure: undefined,
      warnings: [],
      editedFiles: ['a.txt'],
      usage: { input_tokens: 100, cached_input_tokens: 20, output_tokens: 10, cost_usd: null },
      invocation: { version: '1.2.3' },
    });
    expect(seen.entries.filter(({ kind }) => kind !== 'note').map(({ kind, text }) => `${kind} ${text}`)).toEqual([
      ...['prompt Go.', 'thinking Let me see.', 'message First this.'],
      ...['tool_call {"file_path":"a.txt"}', 'tool_result Written.', 'message All done.'],
    ]);
    expect(seen.log).toContain('! A banner\n');
    expect(sent()).toMatchObject([{ outcome: { optionId: 'allow_once' } }, { code: -32_601 }]);
    expect(sent('session/set_config_option')).toMatchObject([{ configId: 'engine', value: 'other' }]);
  });

  it('goes on in its session, whose history and cost are not counted again, or else in a new one', async () => {
    const { run, resume, seen, sent } = await startAgent(
      { turn: [{ say: 'One.' }, { cost: 0.25 }], usage: USAGE },
      { replay: [{ say: 'One.' }, { cost: 0.25 }], turn: [{ say: 'Two.' }, { cost: 0.75 }], usage: USAGE },
      {
        answers: { 'session/load': { error: { code: -32_002, message: 'No such session' } } },
        turn: [{ say: 'Three.' }],
      },
    );
    const first = await run({ askTool });
    const second = await resume(first, { askTool });
    const third = await resume(second);

    expect(second).toMatchObject({ sessionId: first.sessionId, usage: { input_tokens: 100, cost_usd: 0.5 } });
    expect(third).toMatchObject({ sessionId: 'session-2', usage: undefined, warnings: [{ code: 'usage_incomplete' }] });
    expect(promptsIn(sent)).toEqual(['Go.', 'Go on.', 'Go.']);
    expect(seen.log.match(/One\./g)).toHaveLength(1);
    for (const method of ['session/new', 'session/load'])
      expect(sent(method)[0].mcpServers).toEqual([{ name: 'muster', command: 'node', args: ['ask.js'], env: [] }]);
  });
});

describe('a failure', () => {
  const promptFails = (error) => ({ answers: { 'session/prompt': { error } } });

  it.each([
    ['a 401 as its answer', { turn: [{ say: 'Error: Authentication failed (HTTP 401).' }] }, 'auth_failed'],
    [
      'a 429 as its answer, after work',
      { turn: [...WORK, { say: 'Error: 429 Not now.' }], usage: USAGE },
      'rate_limited',
    ],
    ['success with nothing from its model', { turn: [] }, 'provider_error'],
    [
      'an error',
      promptFails({ code: -32_603, message: 'Internal error', data: { details: 'Rate limit reached' } }),
      'rate_limited',
    ],
    ['an exit in the middle', { turn: [{ call: 'a' }, { exit: 3 }] }, 'exit_code'],
  ])('is read from %s', async (_, step, code) => {
    expect((await runAgent(step)).failure?.code).toBe(code);
  });

  it("is not read from the model's words", async () => {
    expect(await runAgent({ turn: [{ say: 'Error: 401 is what it answers.' }], usage: USAGE })).toMatchObject({
      output: 'Error: 401 is what it answers.',
      failure: undefined,
    });
  });

  it('ends an agent that never answers "initialize"', async () => {
    const { run, hurry } = await startAgent({ answers: { initialize: 'never' } });
    const { failure } = await hurry(run(), MINUTE_MS);
    expect(failure).toMatchObject({ code: 'no_output', message: expect.stringContaining('"initialize"') });
  });

  it('ends an agent that retries in silence, although it keeps sending updates', async () => {
    const { run, seen, hurry } = await startAgent({ turn: [...WORK, { repeat: [{ cost: 0 }, { stderr: 'busy' }] }] });
    const running = run();
    await until(() => seen.log.includes('busy'));
    expect((await hurry(running, MINUTE_MS)).failure.code).toBe('stalled');
  });
});

it('completes after an update of 17 MB', async () => {
  const turn = [{ call: 'a' }, { done: 'a', output: 'x', times: 17_000_000 }, { say: 'Done.' }];
  expect(await runAgent({ turn })).toMatchObject({ output: 'Done.', failure: undefined });
});

it('keeps the end of a flood', async () => {
  const turn = [{ say: 'x'.repeat(300), times: 20_000 }, { say: 'The end.' }];
  const { output, truncated, failure } = await runAgent({ turn });
  expect([output.length, output.slice(-9), truncated, failure]).toEqual([1024 * 1024, 'xThe end.', true, undefined]);
});

it('gives way once its tool call has ended, and its session goes on', async () => {
  const { run, resume, sent, calls } = await startAgent(
    { turn: [{ call: 'a' }, { request: 'mark' }, { done: 'a' }, { untilCancel: true }], usage: USAGE },
    { turn: [{ say: 'Done.' }] },
  );
  const first = await run({ onGiveWay: (listener) => listener(false) });

  expect(first).toMatchObject({ gaveWay: true, failure: undefined, usage: { input_tokens: 100 } });
  expect(calls().slice(-2)).toMatchObject([{ id: 'own' }, { method: 'session/cancel' }]);
  expect(await resume(first)).toMatchObject({ output: 'Done.', sessionId: first.sessionId });
  expect(promptsIn(sent)).toEqual(['Go.', 'Go on.']);
});

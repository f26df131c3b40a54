import { describe, expect, it } from 'vitest';
import { readRecording } from '../../../../test/e2e/fixtures/recordings.js';
import { BACKGROUND_WAIT_MS, replay, SECRET } from '../../../../test/e2e/fixtures/replay.js';
import { priced } from '../prices.js';
import { claude } from './claude.js';
import { codex } from './codex.js';
import { faultOf } from './faults.js';
import { PRESETS } from './preset-runner.js';

const isRetry = (entry) => /api_retry|Reconnecting|Attempt \d+ failed/.test(JSON.stringify(entry));

describe.each(Object.keys(PRESETS))('the recorded runs of %s', (name) => {
  const retries = readRecording(name, '500').filter(isRetry);
  const success = readRecording(name, 'edit');

  it.each([
    ['401', 'auth_failed'],
    ['404', 'model_unavailable'],
    ['429', 'rate_limited'],
    ['500', 'provider_error'],
  ])('take a %s for %s', async (recording, code) => {
    expect((await replay(name, readRecording(name, recording))).failure).toMatchObject({ code, from_preset: true });
  });

  it.each(['401', '404', 'usage-limit'])('get 1.5s at most to end after a %s', async (recording) => {
    expect((await replay(name, readRecording(name, recording))).stop).toBeLessThanOrEqual(1_500);
  });

  it('name the reset of a usage limit, two hours on', async () => {
    const { failure } = await replay(name, readRecording(name, 'usage-limit'));
    expect(failure.code).toBe('rate_limited');
    expect(Math.abs(failure.retry_after_ms - 7_200_000)).toBeLessThan(61_000);
  });

  const failing = (times: number, waitMs: number) =>
    Array.from({ length: times }, (_, index) => [
      { waitMs },
      JSON.parse(JSON.stringify(retries[0]).replace(/(?<=Attempt |Reconnecting\.\.\. )1/, String(index + 1))),
    ]).flat();

  it('are stopped at a third failure 5s on before any work, 2m on after some, and never under a policy that is off', async () => {
    const working = success.slice(
      0,
      success.findIndex((entry) => JSON.stringify(entry).includes('All done.')),
    );
    expect(await replay(name, failing(3, 3_000))).toMatchObject({ stop: 0, failure: { code: 'provider_error' } });
    expect((await replay(name, [...working, ...failing(3, 3_000)])).stop).toBeUndefined();
    expect((await replay(name, [...working, ...failing(3, 60_000)])).stop).toBe(0);
    expect((await replay(name, failing(9, 60_000), { killOnError: false })).stop).toBeUndefined();
  });

  it.each([
    [1, 0],
    [2, 30_000],
    [4, 100],
  ])('may think for minutes after %d failures that are %dms apart', async (times, waitMs) => {
    const run = await replay(name, [...failing(times, waitMs), { waitMs: 600_000 }, ...success]);
    expect(run).toMatchObject({ wasStopped: false, failure: undefined });
  });

  it('succeed when the retries recover', async () => {
    const { failure, state } = await replay(name, [...retries, ...success]);
    expect([failure, state.answer]).toEqual([undefined, 'All done.']);
  });

  it('survive lines of any shape', async () => {
    const odd = [null, 7, [], { type: 'result', errors: 1, modelUsage: 'x', stats: 1 }, { item: {} }, { type: 'new' }];
    const { failure, state } = await replay(name, [...odd.map((stdout) => ({ stdout })), ...success]);
    expect([failure, state.answer]).toEqual([undefined, 'All done.']);
  });
});

describe('Claude Code', () => {
  const changed = (entries, change) =>
    entries.map((entry) => (entry.stdout?.type === 'result' ? { stdout: { ...entry.stdout, ...change } } : entry));

  it("gives a resumed run's own share beside the session's totals", async () => {
    const [first, second] = await Promise.all(
      [0, 1].map(async (run) => (await replay('claude', readRecording('claude', 'resume', run))).state),
    );
    expect(second.usage).toEqual(first.usage);
    expect(second.sessionTotals.input_tokens).toBe(2 * first.usage.input_tokens);
  });

  it('goes on after a rate limit event that only informs', async () => {
    const notice = { stdout: { type: 'rate_limit_event', rate_limit_info: { status: 'rejected', resetsAt: 2e9 } } };
    expect((await replay('claude', [notice])).stop).toBeUndefined();
    expect((await replay('claude', [notice, ...readRecording('claude', 'edit')])).failure).toBeUndefined();
  });

  it.each([
    ['background', 'the background command "node -e'],
    ['wake-up', 'the wake-up scheduled for'],
  ])('is left to wait for its %s, and then to think', async (name, pending) => {
    const recording = readRecording('claude', name);
    const answered = recording.findIndex(({ stdout }) => stdout?.type === 'result') + 1;
    const woken = recording.findLastIndex(({ stdout }) => stdout?.subtype === 'init') + 1;
    const pausedAt = (index, waitMs) => replay('claude', recording.toSpliced(index, 0, { waitMs }));

    expect(await replay('claude', recording.slice(0, answered))).toMatchObject({
      stop: BACKGROUND_WAIT_MS,
      isSilenceHeld: true,
    });
    for (const run of [await pausedAt(answered, 300_000), await pausedAt(woken, 300_000)]) {
      expect(run).toMatchObject({ wasStopped: false, stop: 3_000, state: { answer: 'All done.', pending: [] } });
    }
    const { wasStopped, state } = await pausedAt(answered, BACKGROUND_WAIT_MS);
    expect([wasStopped, state.answer, state.pending[0].name]).toEqual([
      true,
      'Waiting.',
      expect.stringContaining(pending),
    ]);
  });

  it.each([
    [8_000, undefined, undefined],
    [600_000, 0, 600_000],
  ])('is stopped for one 429 only if the wait is long: %dms', async (retry_delay_ms, stop, resetsInMs) => {
    const stdout = { type: 'system', subtype: 'api_retry', error_status: 429, error: 'rate_limit', retry_delay_ms };
    const run = await replay('claude', [{ stdout }]);
    expect([run.stop, run.failure.retry_after_ms]).toEqual([stop, resetsInMs]);
  });

  it.each([
    [[], true],
    [['--allowedTools', 'WebFetch(domain:localhost)', 'mcp__docs', '--add-dir', 'other'], true],
    [['--allowed-tools=WebFetch,WebSearch'], true],
    [['--allowedTools', 'WebFetch Bash(npm test)'], false],
    [['--allowedTools=Read'], false],
    [['--allowedTools', ''], false],
  ])('may run any command with the args %j: %s', (args, mayRun) => {
    expect(claude.argv({ folder: '/', args }).includes('--allowedTools=Bash')).toBe(mayRun);
    expect(claude.argumentToAllow(['Edit'], args)).toBe(mayRun ? '--allowedTools=Bash,Edit' : '--allowedTools=Edit');
  });

  it.each([
    ['Bash', [], undefined],
    ['Write', ['--allowedTools=Bash,Write'], undefined],
    ['Bash', ['--allowedTools', 'Bash(git *)'], '--allowedTools=Bash'],
  ])('advises to allow %s only if the args %j do not', (tool, args, argument) => {
    expect(claude.argumentToAllow([tool], args)).toBe(argument);
  });

  it('reports denied tools', async () => {
    const entries = changed(readRecording('claude', 'edit'), { permission_denials: [{ tool_name: 'WebFetch' }] });
    expect([...(await replay('claude', entries)).state.deniedTools]).toEqual(['WebFetch']);
  });
});

it('lets Codex give up on WebSockets in its own time', async () => {
  const recording = readRecording('codex', 'no-websocket').flatMap((entry) => [entry, { waitMs: 2_000 }]);
  const beforeItsEnd = recording.findIndex(({ stdout }) => stdout?.type === 'turn.completed');
  expect(await replay('codex', recording.slice(0, beforeItsEnd))).toMatchObject({
    wasStopped: false,
    state: { answer: 'All done.' },
  });
});

it("takes Gemini's loop for a limit, although it reports a success", async () => {
  const { state } = await replay('gemini', readRecording('gemini', 'loop'));
  expect(state.ending).toEqual({ kind: 'limit', message: 'Loop detected, stopping execution' });
});

it.each([
  [
    'gemini',
    { type: 'result', status: 'success', stats: { total_tokens: 6_250, input_tokens: 1_200, output_tokens: 50 } },
    0.0517,
  ],
  [
    'codex',
    { type: 'turn.completed', usage: { input_tokens: 1_200, cache_write_input_tokens: 300, output_tokens: 5_050 } },
    0.052,
  ],
  [
    'claude',
    {
      type: 'assistant',
      message: { usage: { input_tokens: 900, cache_creation_input_tokens: 300, output_tokens: 5_050 } },
    },
    0.052,
  ],
])(
  'prices the thinking of %s as output, and its writes to the cache at their own rate',
  async (name, stdout, cost_usd) => {
    const { state } = await replay(name, [{ stdout }]);
    const usage = priced(state.usage ?? state.sessionTotals, { input: 1, cache_write: 2, output: 10 }, undefined);
    expect(usage).toEqual({ input_tokens: 1_200, cached_input_tokens: 0, output_tokens: 5_050, cost_usd });
  },
);

it('masks a secret in the output of a tool before it cuts the line', async () => {
  const item = { id: '1', type: 'command_execution', command: 'env', aggregated_output: 'x'.repeat(290) + SECRET };
  expect((await replay('codex', [{ stdout: { type: 'item.completed', item } }])).log).toBe(
    `> shell: env\n  ${'x'.repeat(290)}[masked]\n`,
  );
});

it.each([
  ['Credit balance is too low', 400, 'quota'],
  ['Your workspace is out of credits. Add credits to continue.', undefined, 'quota'],
  ['You hit your spend cap set in your workspace.', undefined, 'quota'],
  ['Selected model is at capacity. Please try a different model.', undefined, 'provider'],
  ['Your access token could not be refreshed. Please log out and sign in again.', undefined, 'credentials'],
  ['unexpected status 503 Service Unavailable: the model is not available right now', undefined, 'provider'],
  ['stream disconnected before completion: error sending request', undefined, 'provider'],
  ['[API Error: terminated]', undefined, 'provider'],
  ['Prompt is too long', 400, 'overflow'],
  ["Codex ran out of room in the model's context window.", undefined, 'overflow'],
  ['The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).', 400, 'overflow'],
  ['Request too large for gpt-5.5 on tokens per min (TPM)', 429, 'throttled'],
  ['This organization has been disabled.', 400, 'credentials'],
  ['Your ANTHROPIC_API_KEY belongs to a disabled organization', 400, 'credentials'],
  ['{"error":{"code":"account_deactivated"}}', 400, 'credentials'],
  ['Another Claude Code process is refreshing the OAuth token. Retry in a moment.', undefined, 'credentials'],
  ['Invalid prompt: your prompt was flagged as potentially violating our usage policy.', undefined, 'refusal'],
  ['This request has been flagged for possible cybersecurity risk.', undefined, 'refusal'],
  ['Output blocked by content filtering policy', 400, 'refusal'],
  ['The model response was blocked due to safety settings.', undefined, 'refusal'],
  ['messages.1: tool_use ids must be unique', 400, 'other'],
])('classifies "%s"', (message, status, kind) => {
  expect(faultOf(message, status).kind).toBe(kind);
});

it("lets a runner's args replace a default that the CLI would refuse twice", () => {
  const argv = codex.argv({ folder: '/', args: ['--sandbox=read-only'] });
  expect(argv.filter((arg) => arg.startsWith('--sandbox'))).toEqual(['--sandbox=read-only']);
});

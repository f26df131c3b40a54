// What each real CLI makes of a provider that stumbles, refuses or has no room.
import { afterEach, beforeAll, describe, expect, it } from 'vitest';
import { createRepository } from '../e2e/fixtures/repository.js';
import { type RealFleet, startRealFleet } from './real-fleet.js';

const DONE = { text: 'All done.' };
const PRICES = { input: 1, cached_input: 0.1, cache_write: 2, output: 10 };

const openaiError = (status, code, message) => ({ status, body: { error: { message, code } } });

const TOO_LONG = {
  claude: { status: 400, message: 'prompt is too long: 250000 tokens > 200000 maximum' },
  codex: openaiError(400, 'context_length_exceeded', 'Your input exceeds the context window of this model.'),
  gemini: {
    status: 400,
    message: 'The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).',
  },
};
const REFUSAL = {
  claude: { text: 'No.', stopReason: 'refusal' },
  codex: openaiError(400, 'invalid_prompt', 'Your prompt was flagged as potentially violating our usage policy.'),
  gemini: { text: '', stopReason: 'SAFETY' },
};
const DISABLED = {
  claude: { status: 400, message: 'This organization has been disabled.' },
  codex: openaiError(400, 'account_deactivated', 'This organization has been disabled.'),
  gemini: { status: 403, message: "Permission denied: Consumer 'api_key:x' has been suspended." },
};
/** Failures that each CLI retries by itself. Gemini gives up on a stream that has begun. */
const STUMBLES = {
  claude: [{ status: 503, message: 'Busy.' }],
  codex: Array(3).fill({ ...DONE, dropAfter: 1 }),
  gemini: [{ status: 503, message: 'Busy.' }],
};

describe.each(['claude', 'codex', 'gemini'])('the real %s', (preset) => {
  let fleet: RealFleet;

  beforeAll(async () => {
    fleet = await startRealFleet(preset, { priced: { prices: PRICES } });
  });
  afterEach(() => fleet.hub.fetch(`/api/agents/${fleet.sidecar.name}/reset-circuits`, { method: 'POST' }));

  it('may think in silence for 10s after a retry that succeeds', async () => {
    const task = await fleet.runWith([...STUMBLES[preset], { ...DONE, silentMs: 10_000 }]);
    expect(task).toMatchObject({ status: 'completed', result: { output: 'All done.' } });
  });

  it.each([
    ['a refusal', REFUSAL, 'refused'],
    ['an overflow on the first request', TOO_LONG, 'prompt_too_long'],
    ['a disabled organisation', DISABLED, 'auth_failed'],
  ])('fails for good after %s', async (_what, replies, code) => {
    const task = await fleet.runWith([replies[preset]], { max_retries: 3, retry_backoff: '0s' });
    expect(task).toMatchObject({ status: 'failed', assignment_generation: 1, failure: { code } });
  });

  it.each([
    ['at once', 0],
    ['after some work', 1],
  ])('starts a new session in the same checkout when the resumed one overflows %s', async (_when, answersFirst) => {
    const { model, hub } = fleet;
    let left = answersFirst;
    model.script = ({ texts, afterTool, body }) => {
      const isMending = texts.some((text) => text.includes('These checks failed'));
      if (!isMending) return afterTool ? { text: 'First half done.' } : { command: 'echo 1 > first' };
      const isResumed = JSON.stringify(body).includes('First half done.');
      if (!isResumed && texts.some((text) => text.startsWith('Go.')))
        return afterTool ? DONE : { command: 'cp first second' };
      return left-- > 0 ? { command: 'true' } : TOO_LONG[preset];
    };
    const workspace = { repo: createRepository({ 'a.txt': 'a\n' }).path };
    const fields = { prompt: 'Go.', workspace, verify: ['test -e second'], max_retries: 0 };
    const task = await hub.run({ runner: preset, ...fields }, 100_000);
    expect(task).toMatchObject({ status: 'completed', assignment_generation: 1, result: { iterations: 2 } });
  });

  it('counts thinking as output, and prices what was written to the cache', async () => {
    const task = await fleet.runWith([{ ...DONE, thinkingTokens: 5_000, cacheWrites: 300 }], { runner: 'priced' });
    expect(task.usage).toMatchObject({ input_tokens: 1_200, cached_input_tokens: 200, output_tokens: 5_050 });
    // Claude Code names its own cost, and Gemini reports no writes.
    if (preset !== 'claude') expect(task.usage.cost_usd).toBe(preset === 'codex' ? 0.05182 : 0.05152);
  });

  it.each(['/status is wrong on the page', '/usage'])('gets the prompt "%s" to the model', async (prompt) => {
    const task = await fleet.runWith([DONE], { prompt });
    expect(task).toMatchObject({ status: 'completed', result: { output: 'All done.' } });
    expect(fleet.model.requests.map(({ texts }) => texts.at(-1).trim())).toEqual([prompt]);
  });
});

import { describe, expect, it } from 'vitest';
import { readRecording } from '../../../../test/e2e/fixtures/recordings.js';
import { Masker } from '../../output/masker.js';
import { claude } from './claude.js';
import { codex } from './codex.js';
import { faultOf } from './faults.js';
import { gemini } from './gemini.js';
import { Transcript } from './transcript.js';
import { failureOf, finalFault } from './verdict.js';
import { watch } from './watch.js';

const PRESETS = { claude, codex, gemini };
const SECRET = 'a-secret-of-some-length';

/** Reads entries as a run would. `stop` is the wait after which the CLI is now due to be stopped. */
function replay(name: string, entries, killOnError = true) {
  const preset = PRESETS[name];
  const seen = { log: '', stop: undefined, stops: 0 };
  const transcript = new Transcript((text) => (seen.log += text), new Masker([SECRET]));
  const reader = preset.read(transcript);
  const stopAfter = (ms) => {
    Object.assign(seen, { stop: ms, stops: seen.stops + 1 });
    return { cancel: () => (seen.stop = undefined) };
  };
  const output = watch(reader, transcript, { holdSilence: () => {}, stopAfter }, { killOnError });
  for (const { stdout, stderr } of entries) {
    if (stdout !== undefined) output.stdout(JSON.stringify(stdout));
    if (stderr !== undefined) output.stderr(stderr);
  }
  const exit = entries.at(-1).exit ?? null;
  reader.exited?.(exit);
  const fault = finalFault(transcript, exit, '');
  return { ...seen, transcript, failure: fault && failureOf(fault, preset, entries[0].at, 'UTC') };
}

const isRetry = (entry) => /api_retry|Reconnecting|Attempt \d+ failed/.test(JSON.stringify(entry));

describe.each(Object.keys(PRESETS))('the recorded runs of %s', (name) => {
  const retries = readRecording(name, '500').filter(isRetry);
  const success = readRecording(name, 'edit');

  it.each([
    ['401', 'auth_failed'],
    ['404', 'model_unavailable'],
    ['429', 'rate_limited'],
    ['500', 'provider_error'],
  ])('take a %s for %s', (recording, code) => {
    expect(replay(name, readRecording(name, recording)).failure).toMatchObject({ code, from_preset: true });
  });

  it.each(['401', '404', 'usage-limit'])('get 1.5s at most to end after a %s', (recording) => {
    expect(replay(name, readRecording(name, recording)).stop).toBeLessThanOrEqual(1_500);
  });

  it('name the reset of a usage limit, two hours on', () => {
    const { failure } = replay(name, readRecording(name, 'usage-limit'));
    expect(failure.code).toBe('rate_limited');
    expect(Math.abs(failure.retry_after_ms - 7_200_000)).toBeLessThan(61_000);
  });

  it('get one wait of 5s for retries before any work, 2m after some, and none under a policy that is off', () => {
    const working = success.slice(
      0,
      success.findIndex((entry) => JSON.stringify(entry).includes('All done.')),
    );
    expect(replay(name, [...retries, ...retries])).toMatchObject({ stop: 5_000, stops: 1 });
    expect(replay(name, [...working, ...retries]).stop).toBe(120_000);
    expect(replay(name, retries, false).stop).toBeUndefined();
  });

  it('succeed when the retries recover', () => {
    const { failure, transcript } = replay(name, [...retries, ...success]);
    expect([failure, transcript.answer]).toEqual([undefined, 'All done.']);
  });

  it('survive lines of any shape', () => {
    const odd = [null, 7, [], { type: 'result', errors: 1, modelUsage: 'x', stats: 1 }, { item: {} }, { type: 'new' }];
    const { failure, transcript } = replay(name, [...odd.map((stdout) => ({ stdout })), ...success]);
    expect([failure, transcript.answer]).toEqual([undefined, 'All done.']);
  });
});

describe('Claude Code', () => {
  const changed = (entries, change) =>
    entries.map((entry) => (entry.stdout?.type === 'result' ? { stdout: { ...entry.stdout, ...change } } : entry));

  it("gives a resumed run's own share beside the session's totals", () => {
    const [first, second] = [0, 1].map((run) => replay('claude', readRecording('claude', 'resume', run)).transcript);
    expect(second.usage).toEqual(first.usage);
    expect(second.sessionTotals.input_tokens).toBe(2 * first.usage.input_tokens);
  });

  it('goes on after a rate limit event that only informs', () => {
    const notice = { stdout: { type: 'rate_limit_event', rate_limit_info: { status: 'rejected', resetsAt: 2e9 } } };
    expect(replay('claude', [notice]).stop).toBeUndefined();
    expect(replay('claude', [notice, ...readRecording('claude', 'edit')]).failure).toBeUndefined();
  });

  it('reports denied tools', () => {
    const entries = changed(readRecording('claude', 'edit'), { permission_denials: [{ tool_name: 'WebFetch' }] });
    expect([...replay('claude', entries).transcript.deniedTools]).toEqual(['WebFetch']);
  });
});

it('masks a secret in the output of a tool before it cuts the line', () => {
  const item = { id: '1', type: 'command_execution', command: 'env', aggregated_output: 'x'.repeat(290) + SECRET };
  expect(replay('codex', [{ stdout: { type: 'item.completed', item } }]).log).toBe(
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
  ['Prompt is too long', 400, 'other'],
])('classifies "%s"', (message, status, kind) => {
  expect(faultOf(message, status).kind).toBe(kind);
});

it("lets a runner's args replace a default that the CLI would refuse twice", () => {
  const argv = codex.argv({ folder: '/', args: ['--sandbox=read-only'] });
  expect(argv.filter((arg) => arg.startsWith('--sandbox'))).toEqual(['--sandbox=read-only']);
});

import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { gistOf, inputText, turnsOf } from '../../hub/dashboard/transcript/turns.js';
import { reportedFailureSchema, usageSchema } from '../../shared/src/result.js';
import { transcriptEntrySchema } from '../../shared/src/transcript.js';
import { PRESETS } from '../../sidecar/src/runners/presets/preset-runner.js';
import { resetTimeIn } from '../../sidecar/src/runners/presets/reset-time.js';
import { judgeAnswer } from '../../sidecar/src/steps/judge-answer.js';
import { readRecording } from '../e2e/fixtures/recordings.js';
import { replay } from '../e2e/fixtures/replay.js';
import { fuzz, soup } from './fuzz.js';

const ODD_VALUES = [undefined, null, true, 0, -1, 0.5, 1e300, '', 'text', [], [null], [7], [{}], {}, { toString: 1 }];

function placesIn(value: unknown): [owner: object, key: string][] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, each]) => [[value, key], ...placesIn(each)]);
}

/** The recording, with some values of its events in shapes that no version of the CLI is known to print. */
function reshaped(recording, changes: [number, unknown][]) {
  const copy = structuredClone(recording);
  const places = copy.flatMap(({ stdout }) => placesIn(stdout));
  for (const [place, value] of changes) {
    const [owner, key] = places[place % places.length];
    owner[key] = structuredClone(value);
  }
  return copy;
}

describe.each(Object.keys(PRESETS))('the reader of %s', (name) => {
  const names = ['edit', '401', '429', 'usage-limit', ...(name === 'claude' ? ['background', 'wake-up'] : [])];
  const recordings = names.map((each) => readRecording(name, each));
  const changes = fc.array(fc.tuple(fc.noBias(fc.nat(99_999)), fc.constantFrom(...ODD_VALUES)), {
    maxLength: 12,
    size: 'max',
  });

  it('makes only what the hub accepts of events in any shape', () =>
    fuzz(150, [fc.nat(names.length - 1), changes], async (which, changed) => {
      const { state, failure, entries, stop } = await replay(name, reshaped(recordings[which], changed));
      expect(state.answer).toBeTypeOf('string');
      expect(state.ending?.kind === 'limit' ? state.ending.message : '').toBeTypeOf('string');
      for (const tool of state.deniedTools) expect(tool).toBeTypeOf('string');
      expect(stop ?? 0).toBeGreaterThanOrEqual(0);
      for (const usage of [state.usage, state.sessionTotals]) if (usage) usageSchema.parse(usage);
      if (failure) reportedFailureSchema.parse(failure);
      for (const entry of entries) transcriptEntrySchema.parse({ at: '', iteration: 1, ...entry });
      for (const { entry } of turnsOf(entries)) expect(gistOf(entry) + inputText(entry)).toBeTypeOf('string');
    }));
});

it.each([
  ['codex', { type: 'item.started', item: { id: [{}], type: 'command_execution', command: 'ls' } }],
  ['gemini', { type: 'tool_use', tool_id: 'a', tool_name: 7 }],
  ['gemini', { type: 'message', role: 'assistant', content: {} }],
])('an event of %s with no text where text belongs is only noted', async (name, stdout) => {
  const { entries, state } = await replay(name, [{ stdout }]);
  expect([entries, state.answer]).toEqual([[{ kind: 'note', text: JSON.stringify(stdout) }], '']);
});

describe("a limit's reset", () => {
  const MINUTE_MS = 60_000;
  const minutes = fc.integer({ min: Date.UTC(2025, 0) / MINUTE_MS, max: Date.UTC(2035, 0) / MINUTE_MS });
  const zones = fc.constantFrom('UTC', 'America/Los_Angeles', 'Europe/Berlin', 'Asia/Kathmandu', 'Pacific/Auckland');

  it('is read back from a date and a time in any zone', () =>
    fuzz(100, [minutes, fc.integer({ min: 1, max: 40_000 }), zones, fc.boolean()], (now, ahead, timeZone, hour12) => {
      const style = { timeZone, hourCycle: hour12 ? 'h12' : 'h23', month: 'short', day: 'numeric' } as const;
      const written = (minute: number) =>
        new Date(minute * MINUTE_MS).toLocaleString('en-US', { ...style, hour: 'numeric', minute: '2-digit' });
      const read = resetTimeIn(`Your limit resets ${written(now + ahead)} (${timeZone})`, now * MINUTE_MS);
      // An hour comes twice when summer time ends, so the texts are compared.
      expect(written(read / MINUTE_MS - (hour12 ? 1 : 0))).toBe(written(now + ahead));
    }));

  it('is a number or nothing, whatever follows the words', () => {
    const pieces = [
      ...' ,:-+.()019',
      '12',
      '31',
      '2031',
      '99',
      'am',
      'pm',
      'Feb ',
      'Mon',
      'tomorrow',
      'UTC',
      'A/B',
      'h',
      'in ',
    ];
    return fuzz(500, [soup(pieces, 10), minutes], (text, now) => {
      expect(Number.isFinite(resetTimeIn(`try again ${text}`, now * MINUTE_MS, 'UTC') ?? 0)).toBe(true);
    });
  });
});

it("a model's JSON is found among its words", () => {
  const answer = fc
    .dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 }))
    .map((value) => JSON.stringify(value, null, 1));
  const words = soup(['Here it is', ': ', '\n', '{', '}', '[1]', '"'], 6);
  return fuzz(10, [words, answer, words], (before, text, after) => {
    const { data } = judgeAnswer({}, undefined, `${before}\n\`\`\`json\n${text}\n\`\`\`\n${after}`);
    expect(data).toEqual(JSON.parse(text));
  });
});

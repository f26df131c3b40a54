import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseBounded, TOO_LARGE } from './bounded-json.js';

const HEAVY = `[${'[],'.repeat(1_500_000)}0]`;

it('takes out a heavy member and nothing else, whatever quotes and brackets the others hold', () => {
  const text = fc.string({ unit: fc.constantFrom(...'"\\[]{},:a') });
  const value = fc.oneof(text, fc.array(text), fc.dictionary(text, fc.array(text)));
  const property = fc.property(value, value, (before, after) => {
    const json = `{"before":${JSON.stringify(before)},"data":${HEAVY},"after":${JSON.stringify(after)}}`;
    expect(parseBounded(json)).toEqual({ before, data: TOO_LARGE, after });
  });
  fc.assert(property, { seed: 1, numRuns: 20 });
});

it('refuses a heavy member that never ends, as any JSON that is cut off', () => {
  expect(() => parseBounded(`{"data":${'['.repeat(5e6)}`)).toThrow(SyntaxError);
});

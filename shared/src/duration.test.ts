import fc from 'fast-check';
import { expect, it } from 'vitest';
import { durationProblem, formatDuration, parseDuration } from './duration.js';
import { LIMITS } from './limits.js';

const seed = 20_300_101;

it.each([
  ['250ms', 250],
  ['90s', 90_000],
  ['1h30m', 5_400_000],
  ['1.5s', 1_500],
  ['365d', LIMITS.durationMs],
])('reads %s', (text, ms) => expect(parseDuration(text)).toBe(ms));

it.each([
  [30, 'no unit'],
  ['30', 'no unit'],
  ['', 'such as'],
  ['-1s', 'such as'],
  ['1M', 'such as'],
  ['1h30', 'such as'],
  ['1e3s', 'such as'],
  [`1.${'0'.repeat(21)}`, 'must be a duration'],
  ['365d1ms', '365 days'],
])('refuses %j', (value, why) => expect(durationProblem(value)).toContain(why));

it('reads back what it writes', () => {
  const roundTrips = (ms: number) => parseDuration(formatDuration(ms)) === ms;
  fc.assert(fc.property(fc.integer({ min: 0, max: LIMITS.durationMs }), roundTrips), { seed });
});

it('gives any text either a problem or a whole number within the limit', () => {
  const text = fc.string({ unit: fc.constantFrom(...'0129.dhms -') });
  const isSound = (each: string) => {
    if (durationProblem(each)) return true;
    return Number.isInteger(parseDuration(each)) && parseDuration(each) <= LIMITS.durationMs;
  };
  fc.assert(fc.property(text, isSound), { seed, numRuns: 2_000 });
});

import fc from 'fast-check';
import { expect, it } from 'vitest';
import { loadHubSettings } from '../settings.js';
import { fillSpec, haveSameTerms, termsOf } from './terms.js';

const settings = loadHubSettings({ env: {}, flags: {} });
const CHOICES = {
  input: [1, {}],
  prompt: ['a', 'b'],
  name: ['a', 'b'],
  idempotency_key: ['a', 'b'],
  command: ['true'],
  runner: ['a', ['a', 'b']],
  timeout: ['1s', '2s'],
  verify: [['true']],
  labels: [{ idea_id: 'a' }],
  concurrency: [{ key: 'a' }, { key: 'b' }],
};
const field = fc.constantFrom(...Object.entries(CHOICES).flatMap(([name, all]) => all.map((each) => [name, each])));
const fields = (maxLength: number) => fc.array(field, { maxLength }).map(Object.fromEntries);

it('takes two tasks for alike only if their terms are equal', () => {
  let alike = 0;
  const property = fc.property(fields(4), fields(1), fields(1), (common, own, others) => {
    const [one, other] = [own, others].map((each) => fillSpec({ ...common, ...each }, settings));
    if (!haveSameTerms(one, other)) return;
    alike++;
    expect(termsOf(one, false)).toEqual(termsOf(other, false));
  });
  fc.assert(property, { seed: 1, numRuns: 1_000 });
  expect(alike).toBeGreaterThan(200);
});

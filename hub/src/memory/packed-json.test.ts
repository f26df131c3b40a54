import fc from 'fast-check';
import { expect, it } from 'vitest';
import { systemClock } from '../../../shared/src/clock.js';
import { batchHash, bodyHash } from '../store/queue/keys.js';
import { encodeJson, packTask, parseSpec } from './packed-json.js';

const SEEDED = { seed: 15, numRuns: 100 };
const heavy = fc.jsonValue().map((value) => [value, ...Array(200).fill({})]);
const tasks = fc.record({
  prompt: fc.json(),
  input: heavy,
  labels: fc.constant({ input: '"input":[' }),
  output_schema: fc.record({ input: heavy }),
});

it('writes a stored spec out as it was, by either encoder', () => {
  fc.assert(
    fc.property(tasks, (task) => {
      const text = JSON.stringify(task);
      const spec = parseSpec(text);
      expect(Array.isArray(spec.input)).toBe(false);
      expect([encodeJson(spec), JSON.stringify(spec)]).toEqual([text, text]);
    }),
    SEEDED,
  );
});

it('gives a batch the hash that the release stored for it, packed or not', async () => {
  await fc.assert(
    fc.asyncProperty(tasks, tasks, fc.constantFrom('1h', undefined), async (first, second, timeout) => {
      const batch = { timeout, tasks: [first, second], name: '"tasks":[]' };
      const hash = bodyHash(batch);
      expect(packTask(first)).toBeGreaterThan(0);
      expect(await batchHash(batch, systemClock)).toBe(hash);
    }),
    { ...SEEDED, numRuns: 20 },
  );
});

import { expect, it } from 'vitest';
import { planBatch } from './batch-plan.js';
import { SIDECAR_MESSAGES } from './messages.js';
import { taskInputSchema } from './task-spec.js';
import { check, compiled } from './validation.js';

const many = (item: unknown, count = 5_000) => Array(count).fill(item);
const ref = { task_id: 'a', generation: 1 };
const badCheck = { command: '', passed: true, exit_code: 0, output: '', duration_ms: -1 };

it.each([
  ['numbers as arguments', taskInputSchema, { setup: many(many(1), 4) }],
  ['arguments with a NUL', taskInputSchema, { setup: many(many('\0'), 4) }],
  ['empty names', taskInputSchema, { depends_on: many('') }],
  ['labels', taskInputSchema, { labels: { ...many(1) } }],
  [
    'entries',
    SIDECAR_MESSAGES.state_report,
    { type: 'state_report', attempts: many({ ...ref, generation: 0, state: 'lost' }) },
  ],
  [
    'checks',
    SIDECAR_MESSAGES.task_result,
    {
      type: 'task_result',
      ...ref,
      outcome: 'failed',
      result: { verification: { passed: true, checks: many(badCheck) } },
    },
  ],
])('stops early among thousands of bad %s', (_name, schema, input) => {
  for (const each of [schema, compiled(schema)]) expect(check(each, input).errors?.length).toBeLessThanOrEqual(4);
});

it('names every fault of a small input', () => {
  expect(check(compiled(taskInputSchema), { command: ['a', 1, '\0'], priority: 'high' }).errors).toHaveLength(3);
});

it('stops planning a batch after a hundred faults', () => {
  expect(() => planBatch({ tasks: many({}) })).toThrow('and at least 97 more');
});

import { expect, it } from 'vitest';
import { Budget } from './budget.js';

it.each([
  [50, true],
  [0, false],
])(
  'after a run that was cut short at %i output tokens and no known cost, misses a cost: %s',
  (output_tokens, misses) => {
    const usage = { input_tokens: 0, cached_input_tokens: 0, output_tokens, cost_usd: null };
    expect(new Budget(1, 0).misses({ usage }, false)).toBe(misses);
  },
);

it('counts what earlier attempts cost', () => {
  const budget = new Budget(1, 0.75);
  expect(budget.leftUsd()).toBe(0.25);
  budget.charge({ input_tokens: 1, cached_input_tokens: 0, output_tokens: 1, cost_usd: 0.25 });
  expect(budget.spent()).toBe('The task has cost $1, and "max_cost_usd" is 1');
});

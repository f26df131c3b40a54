import { expect, it, vi } from 'vitest';
import { Budget } from './budget.js';

it.each([
  [50, ['cost_limit_not_enforced']],
  [0, []],
])('after a run that was cut short at %i output tokens and no known cost, warns of %j', (output_tokens, codes) => {
  const warn = vi.fn();
  const settings = { name: 'claude', preset: 'claude' };
  const job = { task: { max_cost_usd: 1 }, settings, signal: AbortSignal.abort(), reportUsage: vi.fn(), warn };
  const usage = { input_tokens: 0, cached_input_tokens: 0, output_tokens, cost_usd: null };
  new Budget(job as never).charge({ usage } as never);

  expect(warn.mock.calls.map(([code]) => code)).toEqual(codes);
});

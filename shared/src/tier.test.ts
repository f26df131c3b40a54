import { expect, it } from 'vitest';
import { assess } from './tier.js';

it.each([
  ['Fix the typo in the README', 'simple'],
  ['Bump lodash to 4.17.21', 'simple'],
  ['What does src/index.js export?', 'simple'],
  ['Fix the login', 'agentic'],
  ['', 'agentic'],
  ['Behebe den Fehler bei der Anmeldung', 'agentic'],
  ['Rename User to Account across the codebase', 'agentic'],
  ['Explain why the date test is flaky', 'agentic'],
  ['Implement coupons, and add a changelog entry', 'agentic'],
  ['Update the README:\n- the flags\n- the limits\n- the examples', 'agentic'],
  [`Fix the typo. ${'Here is more. '.repeat(100)}`, 'agentic'],
])('takes %j for %s', (prompt, tier) => {
  expect(assess({ prompt }).tier).toBe(tier);
});

it('gives the reasons for its side alone, and is less sure where the signs differ', () => {
  expect(assess({ prompt: 'Fix a typo' })).toEqual({
    tier: 'simple',
    confidence: 0.8,
    reasons: ['it names a small edit ("typo")', 'the prompt is short'],
  });
  expect(assess({ prompt: 'Refactor the comments' })).toEqual({
    tier: 'agentic',
    confidence: 0.65,
    reasons: ['it names a large job ("Refactor")'],
  });
  expect(assess({ command: 'make refactor' }).tier).toBe('simple');
});

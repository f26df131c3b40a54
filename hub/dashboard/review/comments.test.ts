import { expect, test } from 'vitest';
import { keyOf, placeOf, promptOf } from './comments.js';

const added = { kind: 'added', text: '  return 2;', newNumber: 12 } as const;
const removed = { kind: 'removed', text: '  return 1;\r', oldNumber: 9 } as const;

test('a prompt has the general text, and then each comment by file and line, with its side and its quote', () => {
  const comments = [
    { ...placeOf('b.js', added, false), text: 'Why 2?\n' },
    { ...placeOf('b.js', removed, false), text: 'Keep this.' },
    { ...placeOf('c.js', added, false), text: ' ' },
    { ...placeOf('a\n.js', removed, true), text: 'And this.' },
  ];
  expect(promptOf(' Nearly. ', comments).split('\n\n')).toEqual([
    'Nearly.',
    'Address these comments on lines of the diff.',
    '"a\\n.js", line 9 (old side, removed by the last step):\n>   return 1;\nAnd this.',
    'b.js, line 9 (old side, removed):\n>   return 1;\nKeep this.',
    'b.js, line 12 (new side):\n>   return 2;\nWhy 2?',
  ]);
  expect(promptOf('Only this.', [])).toBe('Only this.');
});

test('a line that remains is one place in both diffs, and a removed one is not', () => {
  const isOnePlace = (line) => keyOf(placeOf('a', line, true)) === keyOf(placeOf('a', line, false));
  expect([added, removed].map(isOnePlace)).toEqual([true, false]);
});

test('a long line is quoted in part, with whole characters', () => {
  expect(placeOf('a', { ...added, text: `x${'😀'.repeat(1_000)}` }, false).quote).toBe(`x${'😀'.repeat(149)}…`);
});

import { expect, it } from 'vitest';
import { table } from './table.js';
import { shorten } from './text.js';

const FAMILY = '👩\u200d👩\u200d👧';

it.each([
  ['abcde', 5, 'abcde'],
  ['abcdef', 5, 'abcd…'],
  ['日本語です', 6, '日本…'],
  ['e\u0301'.repeat(4), 3, 'e\u0301e\u0301…'],
  [FAMILY.repeat(3), 5, `${FAMILY}${FAMILY}…`],
])('cuts %s to %i columns', (text, width, cut) => {
  expect(shorten(text, width)).toBe(cut);
});

it('lines up a column of wide, joined and combining characters', () => {
  const columns = [
    { title: 'NAME', text: (name) => name },
    { title: 'N', text: () => 1 },
  ];
  expect(table(['日本', FAMILY, 'e\u0301'], columns).slice(1)).toEqual(['日本  1', `${FAMILY}    1`, 'e\u0301     1']);
});

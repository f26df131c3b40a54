import { expect, test } from 'vitest';
import { waits, withListed, withOutcome } from './entries.js';

const task = (id, generation = 1) => ({ id, status: 'failed', assignment_generation: generation, review: null });
const listing = (...tasks) => ({ tasks, isWhole: true });
const rows = (entries) => entries.map((entry) => (waits(entry) ? entry.task.id : `(${entry.task.id})`));
const first = withListed([], listing(task('a'), task('b')));

test('rows keep their places, new ones go last, and one that the hub no longer lists stays', () => {
  expect(rows(withListed(first, listing(task('c'), task('b'))))).toEqual(['(a)', 'b', 'c']);
});

test('a row that is only missing from the part that was fetched still waits', () => {
  expect(rows(withListed(first, { tasks: [task('c')], isWhole: false }))).toEqual(['a', 'b', 'c']);
});

test('an answer from before an action does not undo it, and a new result does', () => {
  const retried = withOutcome(first, 'a', 'retried');
  expect(rows(withListed(retried, listing(task('a'), task('b'))))).toEqual(['(a)', 'b']);
  expect(rows(withListed(retried, listing(task('b'), task('a', 2))))).toEqual(['a', 'b']);
});

test('a full list makes room by dropping its oldest rows that were dealt with', () => {
  const tasks = Array.from({ length: 1_000 }, (_, n) => task(String(n)));
  const after = rows(withListed(withListed([], listing(...tasks)), listing(tasks[0], task('new'))));
  expect([after.length, after[0], after[1], after.at(-1)]).toEqual([1_000, '0', '(2)', 'new']);
});

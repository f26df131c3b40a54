import { expect, it } from 'vitest';
import { spellsStep } from './setup-steps.js';
import { setupListSchema } from './task-spec.js';
import { check } from './validation.js';

const faultsOf = (step: unknown) =>
  check(setupListSchema, [step]).errors?.map(({ path, message }) => `${path}: ${message}`);
const withCache = (cache: object) => ({ run: 'a', cache: { paths: ['b'], key: ['c'], ...cache } });

it.each(['node_modules', './a/b/', '~/.cache/x', 'p/*/node_modules', '*.egg-info', 'a..b', '-r'])(
  'takes the path %s',
  (path) => expect(faultsOf(withCache({ paths: [path] }))).toBeUndefined(),
);

it.each([
  '/a',
  '../a',
  'a/../b',
  '~',
  '~/',
  '~//etc',
  '~/..',
  '~a/b',
  '.',
  './',
  '.git/x',
  '.*',
  'a/.g*',
  '**/a',
  'a\\b',
  '',
])('refuses the path %j', (path) =>
  expect(faultsOf(withCache({ paths: [path] }))).toEqual([expect.stringMatching(/^\[0\].cache.paths\[0\]: /)]),
);

it.each([
  [withCache({ key: ['~/.npmrc'] }), '[0].cache.key[0]: must be a file of the checkout'],
  [withCache({ key: ['../a'] }), expect.stringContaining('no ".."')],
  [withCache({ key: undefined }), '[0].cache.key: is required'],
  [withCache({ paths: 'b' }), '[0].cache.paths: must be a list, not text'],
  [withCache({ paths: [] }), '[0].cache.paths: must not be empty'],
  [withCache({ path: [] }), '[0].cache.path: unknown field "path"; did you mean "paths"?'],
  [{ cache: withCache({}).cache }, expect.stringMatching(/^\[0\].run: must be text/)],
  [true, expect.stringContaining('or {run, cache}; in YAML, put true')],
])('says what is wrong with %j', (step, fault) => expect(faultsOf(step)).toEqual([fault]));

it('tells a typed step from a group of commands', () => {
  const texts = ['{"run": "a"}', ' { cache: {}, run: a }', '{ run a; } > log', 'run: a'];
  expect(texts.map(spellsStep)).toEqual([true, true, false, false]);
});

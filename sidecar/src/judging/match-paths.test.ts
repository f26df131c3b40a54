import { expect, it } from 'vitest';
import { matchPaths } from './match-paths.js';

const PATHS = [
  '.ci/run',
  'a.test.js',
  'README.md',
  'app/[id]/a.js',
  'docs/README.md',
  'src/b.test.js',
  'test/.x',
  'test/a\nb',
  'tests/c',
];

it.each([
  [['**'], PATHS],
  [['.'], PATHS],
  [['test'], ['test/.x', 'test/a\nb']],
  [['./test/'], ['test/.x', 'test/a\nb']],
  [['test/**'], ['test/.x', 'test/a\nb']],
  [['*.test.js'], ['a.test.js', 'src/b.test.js']],
  [['./*.test.js'], ['a.test.js']],
  [['README.md'], ['README.md']],
  [['{src,tests}/**'], ['src/b.test.js', 'tests/c']],
  [['app/[id]'], ['app/[id]/a.js']],
  [['*.md', '!docs'], ['README.md']],
])('takes %j', (globs, matched) => {
  expect(matchPaths(globs, PATHS)).toEqual(matched);
});

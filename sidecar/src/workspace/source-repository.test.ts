import { expect, it } from 'vitest';
import { caseTwins } from './source-repository.js';

it('finds the refs that would share a file, or be a file and a folder, where names ignore case', () => {
  const refs = ['main', 'Fix', 'fix', 'Docs', 'docs/api', 'Team/a', 'team/b'].map((name) => `refs/heads/${name}`);
  expect(caseTwins([...refs, 'refs/tags/MAIN']).sort()).toEqual(
    ['Docs', 'Fix', 'docs/api', 'fix'].map((name) => `refs/heads/${name}`),
  );
});

import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { tempDir } from '../../../../test/support/folders.js';
import { codex } from './codex.js';

it('does not take an empty .git folder for a repository', () => {
  const parent = tempDir();
  const folder = join(parent, 'inner');
  for (const each of [folder, join(parent, '.git')]) mkdirSync(each);
  expect(codex.argv({ folder, args: [] })).toContain('--skip-git-repo-check');
  execFileSync('git', ['init', '--quiet', parent]);
  expect(codex.argv({ folder, args: [] })).not.toContain('--skip-git-repo-check');
});

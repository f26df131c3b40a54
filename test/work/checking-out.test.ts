import { execFileSync } from 'node:child_process';
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { createRepository } from '../e2e/fixtures/repository.js';
import { tempDir } from '../support/index.js';
import { openBench } from './bench.js';

const first = (task_id: string) => ({ task_id, generation: 1 });

it("follows the repository's HEAD to another branch, and does not take the last one for a HEAD that is gone", async () => {
  const { attempt } = openBench();
  const origin = createRepository({ a: 'a\n' });
  await attempt(origin.path, first('before'));
  origin.git('checkout', '--quiet', '-b', 'next');
  origin.git('commit', '--quiet', '--allow-empty', '--message', 'Next');
  const next = origin.git('rev-parse', 'HEAD').trim();
  expect((await attempt(origin.path, first('moved'))).checkout.startBase).toBe(next);

  origin.git('symbolic-ref', 'HEAD', 'refs/heads/gone');
  await expect(attempt(origin.path, first('gone'))).rejects.toThrow('no commit on a default branch');
  expect((await attempt(origin.path, first('named'), undefined, { ref: 'next' })).checkout.startBase).toBe(next);
});

it("gives the checkout the repository's address, whatever characters that has", async () => {
  const { access, attempt } = openBench();
  const repo = join(tempDir(), 'a "b" \\c #d; é\n[e] ');
  renameSync(createRepository({ a: 'a\n' }).path, repo);
  const { checkout } = await attempt(repo, first('odd'));
  const options = { cwd: checkout.folder, env: access.env, encoding: 'utf8' } as const;
  expect(execFileSync('git', ['config', '--get-all', 'remote.origin.url'], options)).toBe(`${repo}\n`);
});

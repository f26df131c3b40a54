import { expect, it } from 'vitest';
import { startHub, startSidecar, tempFile } from '../support/index.js';
import { createRepository } from './fixtures/repository.js';

it("merges a task's work with a later commit and an uncommitted edit in the same file", async () => {
  const hub = await startHub();
  await startSidecar(hub);
  const repo = createRepository({ 'a.txt': 'one\n-\ntwo\n-\nthree\n' });
  const { id } = await hub.run({ command: 'sed -i s/one/agent/ a.txt', workspace: { repo: repo.path } });
  repo.commit({ 'a.txt': 'one\n-\ncommitted\n-\nthree\n' });
  tempFile('a.txt', 'one\n-\ncommitted\n-\nedited\n', repo.path);
  expect(await hub.cli(['apply', id], { cwd: repo.path })).toMatchObject({ code: 0 });
  expect(repo.read('a.txt')).toBe('agent\n-\ncommitted\n-\nedited\n');
});

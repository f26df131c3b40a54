import { dirname } from 'node:path';
import { expect, it } from 'vitest';
import { tempFile } from '../../../test/support/index.js';
import { RepositoryGate } from './repository-gate.js';

function allows(address, { matches, repo = 'https://example.com/team/app', ...settings } = {}) {
  const rules = matches?.map((match) => ({ match }));
  const gate = new RepositoryGate(
    { rules, allowCommands: true, writtenByAny: [], privatePaths: [], sidecar: 'one', ...settings },
    repo,
  );
  try {
    gate.require(address, 'It');
    return true;
  } catch (error) {
    expect(error.failure.code).toBe('invalid_task');
    return false;
  }
}

it.each([
  ['https://example.com/team/*', 'https://example.com/team/app', true],
  ['https://example.com/team/*', 'https://user:password@example.com/team/app.git/', true],
  ['https://example.com/team/app.git', 'https://example.com/team/app', true],
  ['https://example.com/**', 'https://example.com/team/group/app', true],
  ['git@example.com:team/*', 'git@example.com:team/app.git', true],
  ['http://[::1]:3000/*', 'http://[::1]:3000/app', true],
  ['/srv/git/*', 'file:///srv/git/app', true],
  ['https://example.com/team/*', 'https://example.com/team/group/app', false],
  ['https://example.com/team/*', 'http://example.com/team/app', false],
  ['https://example.com/team/**', 'https://example.com/team/../other/app', false],
  ['https://example.com/team/**', 'https://example.com/team/%2e%2e/other/app', false],
  ['https://example.com/team/*', 'https://other.example#@example.com/team/app', false],
  ['https://example.com/team/*', 'https://other.example?@example.com/team/app', false],
  ['https://*.example.com/**', 'https://other.example/.example.com/app', false],
  ['git@*.example.com:team/*', 'git@other.example:.example.com:team/app', false],
  ['https://example.com/*', 'https://exampleXcom/app', false],
  ['/srv/git/**', '/srv/git/../secret', false],
  ['/srv/git/**', 'ext::sh -c /srv/git/x', false],
])('%s covers %s: %s', (match, address, isAllowed) => {
  expect(allows(address, { matches: [match] })).toBe(isAllowed);
});

it("with no list, allows the repository's own server and nothing else", () => {
  const others = ['git@example.com:team/lib', 'https://example.com:8443/lib', 'https://other.example/lib', '/srv/lib'];
  expect(others.map((address) => allows(address))).toEqual([true, false, false, false]);
  expect(allows('https://example.com:8443')).toBe(false);
  expect(['/srv/app', '/srv/lib'].map((address) => allows(address, { repo: '/srv/app' }))).toEqual([true, false]);
});

it('refuses a local address with no allow_commands, or where tasks can leave hooks', () => {
  expect(allows('/srv/app', { matches: ['/srv/*'], allowCommands: false })).toBe(false);
  for (const written of ['/srv', '/srv/app', '/srv/app.git', '/srv/app/.git/hooks', '/srv/app/.husky']) {
    expect(allows('/srv/app', { repo: '/srv/app', writtenByAny: [written] })).toBe(false);
  }
});

it.each([
  '/data/mirrors/a.git',
  'file:///srv/../data/a',
  '/other/attempts/abc.1/sandbox/home/a.git',
  '/proc/77/cwd',
  'file:////proc/77/root/workspace',
])("refuses %s, which may be a task's own", (repo) => {
  expect(allows(repo, { repo, privatePaths: ['/data'] })).toBe(false);
});

it.each([1, 1_000_000])('refuses a worktree of a repository that tasks may write, before %i line ends', (count) => {
  const repo = dirname(tempFile('.git', `gitdir: /shared/app.git/worktrees/one${'\n'.repeat(count)}`));
  expect([['/shared'], ['/other']].map((writtenByAny) => allows(repo, { repo, writtenByAny }))).toEqual([false, true]);
});
